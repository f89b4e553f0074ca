apiVersion: akili/v1
kind: DataProduct

metadata:
  name: route-delays
  domain: operations
  version: 1.0.0
  owner: flight-ops
  description: >-
    How late each route from New York runs: flights flown, the mean arrival delay and the share on time.
  tags: [delays, routes]
  classification: internal
  contacts:
    - {name: Flight ops desk, role: product-owner, email: flight-ops@example.com}

retention:
  history: 30d
