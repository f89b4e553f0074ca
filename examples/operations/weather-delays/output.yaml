apiVersion: akili/v1
kind: Output

schema:
  - {name: origin, type: string, primary_key: true, role: identity}
  - {name: day, type: date, primary_key: true, role: identity}
  - {name: conditions, type: string, nullable: false}
  - {name: departures, type: integer, nullable: false, role: measure}
  - {name: cancellations, type: integer, nullable: false, role: measure}
  - {name: mean_delay, type: "decimal(6,1)", role: measure, description: Minutes}
