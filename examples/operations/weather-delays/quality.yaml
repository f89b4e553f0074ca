apiVersion: akili/v1
kind: Quality

checks:
  - {name: cancellations_add_up, type: custom_expression, config: {expression: cancellations <= departures}}
