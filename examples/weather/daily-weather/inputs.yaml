apiVersion: akili/v1
kind: Inputs

inputs:
  - {id: hourly-weather, type: data_product, version: "^1.0.0"}
