apiVersion: akili/v1
kind: DataProduct

metadata:
  name: storm-briefing
  domain: operations
  version: 1.0.0
  owner: flight-ops
  description: >-
    What each kind of weather costs each airport, for the duty manager's morning briefing.
  tags: [weather, briefing]
  classification: internal
  contacts:
    - {name: Flight ops desk, role: product-owner, email: flight-ops@example.com}

retention:
  history: 30d
