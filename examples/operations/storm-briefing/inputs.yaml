apiVersion: akili/v1
kind: Inputs

inputs:
  - {id: weather-delays, type: data_product, version: "^1.0.0"}
