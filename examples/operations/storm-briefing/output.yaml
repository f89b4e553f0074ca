apiVersion: akili/v1
kind: Output

schema:
  - {name: origin, type: string, primary_key: true, role: identity}
  - {name: conditions, type: string, primary_key: true, role: identity}
  - {name: days, type: integer, nullable: false, role: measure}
  - {name: cancelled_percent, type: "decimal(4,1)", nullable: false, role: measure}
  - {name: worst_day, type: date, description: The day with the longest mean delay}
