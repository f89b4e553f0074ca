apiVersion: akili/v1
kind: DataProduct

metadata:
  name: carrier-days
  domain: operations
  version: 1.0.0
  owner: flight-ops
  description: >-
    Each airline's punctuality on each day of the year.
  tags: [carriers, delays, daily]
  classification: internal
  contacts:
    - {name: Flight ops desk, role: product-owner, email: flight-ops@example.com}

retention:
  history: 30d
