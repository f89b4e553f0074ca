apiVersion: akili/v1
kind: Serving

endpoints:
  - type: lookup
    description: One airport by its code
