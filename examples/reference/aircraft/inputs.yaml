apiVersion: akili/v1
kind: Inputs

inputs:
  - id: planes
    type: connector
    connector_ref: fleet-register
    ingestion_strategy: full_refresh
    ingestion_config:
      table: public.planes
