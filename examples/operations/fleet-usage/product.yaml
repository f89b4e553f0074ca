apiVersion: akili/v1
kind: DataProduct

metadata:
  name: fleet-usage
  domain: operations
  version: 1.0.0
  owner: flight-ops
  description: >-
    How hard each aircraft model was worked from New York: airframes, flights and seat miles.
  tags: [fleet, utilisation]
  classification: confidential
  contacts:
    - {name: Flight ops desk, role: product-owner, email: flight-ops@example.com}

retention:
  history: 30d
