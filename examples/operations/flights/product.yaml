apiVersion: akili/v1
kind: DataProduct

metadata:
  name: flights
  domain: operations
  version: 1.0.0
  owner: flight-ops
  description: >-
    Every scheduled departure from Newark, JFK and LaGuardia in 2013, with what became of it.
  tags: [flights, delays, departures]
  classification: internal
  contacts:
    - {name: Flight ops desk, role: product-owner, email: flight-ops@example.com}

retention:
  history: 30d
