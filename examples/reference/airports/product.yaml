apiVersion: akili/v1
kind: DataProduct

metadata:
  name: airports
  domain: reference
  version: 1.0.0
  owner: reference-data
  description: >-
    Airports of the United States, with their position and time zone.
  tags: [airports, geography, master-data]
  classification: public
  contacts:
    - {name: Reference data desk, role: product-owner, email: reference-data@example.com}

retention:
  history: 30d
