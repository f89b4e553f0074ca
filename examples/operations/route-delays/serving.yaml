apiVersion: akili/v1
kind: Serving

endpoints:
  - type: lookup
    description: One route, or all routes to an airport
    config:
      index_columns: [destination]
