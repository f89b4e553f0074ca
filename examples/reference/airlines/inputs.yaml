apiVersion: akili/v1
kind: Inputs

inputs:
  - id: airline-list
    type: connector
    connector_ref: uploads
    ingestion_strategy: file_upload
    ingestion_config:
      format: csv
