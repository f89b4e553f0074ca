apiVersion: akili/v1
kind: DataProduct

metadata:
  name: weather-delays
  domain: operations
  version: 1.0.0
  owner: flight-ops
  description: >-
    Departure delays and cancellations at each airport, day by day, beside that day's weather.
  tags: [delays, weather, daily]
  classification: internal
  contacts:
    - {name: Flight ops desk, role: product-owner, email: flight-ops@example.com}

retention:
  history: 30d
