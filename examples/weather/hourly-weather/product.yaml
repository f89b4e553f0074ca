apiVersion: akili/v1
kind: DataProduct

metadata:
  name: hourly-weather
  domain: weather
  version: 1.0.0
  owner: meteorology
  description: >-
    Hourly observations from the weather stations at New York's three airports.
  tags: [weather, observations]
  classification: internal
  contacts:
    - {name: Meteorology desk, role: product-owner, email: meteorology@example.com}

retention:
  history: 30d
