apiVersion: akili/v1
kind: Output

schema:
  - {name: carrier, type: string, primary_key: true, role: identity}
  - {name: day, type: date, primary_key: true, role: identity}
  - {name: airline, type: string, nullable: false}
  - {name: scheduled, type: integer, nullable: false, role: measure}
  - {name: cancelled, type: integer, nullable: false, role: measure}
  - {name: on_time, type: integer, nullable: false, role: measure, description: Arrivals under 15 minutes late}
