apiVersion: akili/v1
kind: Serving

endpoints:
  - type: realtime
    description: One airline's standing, for the departure boards
    config:
      key_template: "carrier:{carrier}"
      ttl: 7d
