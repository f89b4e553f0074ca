apiVersion: akili/v1
kind: DataProduct

metadata:
  name: carrier-scorecard
  domain: operations
  version: 1.0.0
  owner: flight-ops
  description: >-
    The airlines ranked by their share of on-time arrivals, as the departure boards show them.
  tags: [carriers, scorecard]
  classification: internal
  contacts:
    - {name: Flight ops desk, role: product-owner, email: flight-ops@example.com}

retention:
  history: 30d
