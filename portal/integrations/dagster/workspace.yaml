load_from:
  - python_module:
      module_name: portal.integrations.dagster.location
      location_name: akili
