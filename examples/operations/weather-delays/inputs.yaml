apiVersion: akili/v1
kind: Inputs

inputs:
  - {id: flights, type: data_product, version: "^1.0.0"}
  - id: daily-weather
    type: data_product
    version: "^1.0.0"
    semantic_contract:
      requires:
        - {intent: flying_conditions, tier_refs: [wet, windy]}
      entity_refs: [origin, day]
