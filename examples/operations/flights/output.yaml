apiVersion: akili/v1
kind: Output

schema:
  - {name: carrier, type: string, primary_key: true, role: identity, description: Two-character IATA code}
  - {name: flight_number, type: integer, primary_key: true, role: identity}
  - {name: scheduled_at, type: timestamp, primary_key: true, role: identity, description: Scheduled departure}
  - {name: flight_date, type: date, nullable: false, description: The day of departure in New York}
  - {name: origin, type: string, nullable: false}
  - {name: destination, type: string, nullable: false}
  - {name: tail_number, type: string, description: Missing for some cancelled flights}
  - {name: cancelled, type: boolean, nullable: false}
  - {name: departure_delay, type: integer, role: measure, description: Minutes; negative is early}
  - {name: arrival_delay, type: integer, role: measure, description: Minutes; missing if cancelled or diverted}
  - {name: distance_miles, type: integer, nullable: false, role: measure}

partitioning:
  - {field: flight_date, granularity: month}
