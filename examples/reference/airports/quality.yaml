apiVersion: akili/v1
kind: Quality

checks:
  - {name: code_well_formed, type: regex, config: {column: code, pattern: "[A-Z0-9]{3}"}}
  - {name: on_the_globe, type: range, config: {column: latitude, min: -90, max: 90}}
  - {name: time_zone_known, type: completeness, severity: warn, config: {column: time_zone, threshold: 0.99}}
