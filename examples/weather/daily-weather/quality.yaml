apiVersion: akili/v1
kind: Quality

checks:
  - {name: conditions_known, type: accepted_values, config: {column: conditions, values: [fair, wet, windy]}}
