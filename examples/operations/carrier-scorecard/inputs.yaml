apiVersion: akili/v1
kind: Inputs

inputs:
  - {id: carrier-days, type: data_product, version: "^1.0.0"}
