apiVersion: akili/v1
kind: Quality

checks:
  - {name: share_is_a_percentage, type: range, config: {column: on_time_percent, min: 0, max: 100}}
  - {name: destination_named, type: completeness, severity: warn, config: {column: destination_name, threshold: 0.95}}
