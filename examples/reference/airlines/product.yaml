apiVersion: akili/v1
kind: DataProduct

metadata:
  name: airlines
  domain: reference
  version: 1.0.0
  owner: reference-data
  description: >-
    Every carrier that flew from New York in 2013, by its two-character code.
  tags: [carriers, master-data]
  classification: public
  contacts:
    - {name: Reference data desk, role: product-owner, email: reference-data@example.com}

retention:
  history: 30d
