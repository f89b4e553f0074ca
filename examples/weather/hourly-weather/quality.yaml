apiVersion: akili/v1
kind: Quality

checks:
  - {name: wind_plausible, type: range, config: {column: wind_mph, min: 0, max: 150}}
  - {name: temperature_plausible, type: range, config: {column: temperature_f, min: -30, max: 120}}
  - {name: wind_reported, type: completeness, severity: warn, config: {column: wind_mph, threshold: 0.99}}
