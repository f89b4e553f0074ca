apiVersion: akili/v1
kind: Quality

checks:
  - {name: code_well_formed, type: regex, config: {column: carrier, pattern: "[A-Z0-9]{2}"}}
  - {name: names_differ, type: uniqueness, config: {columns: [airline]}}
