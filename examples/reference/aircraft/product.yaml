apiVersion: akili/v1
kind: DataProduct

metadata:
  name: aircraft
  domain: reference
  version: 1.0.0
  owner: reference-data
  description: >-
    The fleet register: each airframe's maker, model, age and seats, by tail number.
  tags: [fleet, master-data]
  classification: confidential
  contacts:
    - {name: Reference data desk, role: product-owner, email: reference-data@example.com}

retention:
  history: 30d
