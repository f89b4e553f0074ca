apiVersion: akili/v1
kind: Serving

endpoints:
  - type: timeseries
    description: An airline's punctuality over a range of days
    config:
      chunk_interval: 1 month
