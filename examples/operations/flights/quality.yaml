apiVersion: akili/v1
kind: Quality

checks:
  - {name: leaves_new_york, type: accepted_values, config: {column: origin, values: [EWR, JFK, LGA]}}
  - name: carrier_known
    type: referential
    config: {column: carrier, reference_product: airlines, reference_column: carrier}
  # The airport list lacks four Caribbean airports. The flights are real, so this only warns.
  - name: destination_known
    type: referential
    severity: warn
    config: {column: destination, reference_product: airports, reference_column: code}
  - name: cancelled_never_arrives
    type: custom_expression
    config: {expression: NOT cancelled OR arrival_delay IS NULL}
  - {name: not_empty, type: volume, config: {min_rows: 1}}
