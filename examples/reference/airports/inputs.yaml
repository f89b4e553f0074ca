apiVersion: akili/v1
kind: Inputs

inputs:
  - id: airport-list
    type: connector
    connector_ref: uploads
    ingestion_strategy: file_upload
    ingestion_config:
      format: csv
      null_values: [NA]  # how R writes a missing value
