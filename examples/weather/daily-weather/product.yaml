apiVersion: akili/v1
kind: DataProduct

metadata:
  name: daily-weather
  domain: weather
  version: 1.0.0
  owner: meteorology
  description: >-
    Each airport's day in one row, with a verdict on how good it was for flying.
  tags: [weather, daily]
  classification: internal
  contacts:
    - {name: Meteorology desk, role: product-owner, email: meteorology@example.com}

retention:
  history: 30d
