apiVersion: akili/v1
kind: Output

schema:
  - {name: carrier, type: string, primary_key: true, role: identity}
  - {name: airline, type: string, nullable: false}
  - {name: rank, type: integer, nullable: false, description: 1 is the most punctual}
  - {name: scheduled, type: integer, nullable: false, role: measure}
  - {name: on_time_percent, type: "decimal(4,1)", nullable: false, role: measure}
