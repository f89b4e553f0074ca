apiVersion: akili/v1
kind: Serving

endpoints:
  - type: timeseries
    description: A station's readings over a range of time
    config:
      chunk_interval: 1 month
      continuous_aggregates:
        - name: daily
          bucket: 1 day
          group_by: [origin]
          metrics: {strongest_wind: max(wind_mph), rain: sum(rain_inches)}
