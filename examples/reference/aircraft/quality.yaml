apiVersion: akili/v1
kind: Quality

checks:
  - {name: seats_plausible, type: range, config: {column: seats, min: 1, max: 900}}
  - {name: year_built_known, type: completeness, severity: warn, config: {column: year_built, threshold: 0.95}}
