apiVersion: akili/v1
kind: Serving

endpoints:
  - type: analytics
    description: Ad hoc SQL over every flight
