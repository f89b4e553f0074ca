apiVersion: akili/v1
kind: Quality

checks:
  - {name: every_airframe_flew, type: custom_expression, config: {expression: flights >= airframes}}
