apiVersion: akili/v1
kind: Output

schema:
  - {name: origin, type: string, primary_key: true, role: identity}
  - {name: destination, type: string, primary_key: true, role: identity}
  - {name: destination_name, type: string, description: Missing where the airport list lacks the airport}
  - {name: flights, type: integer, nullable: false, role: measure}
  - {name: mean_arrival_delay, type: "decimal(6,2)", role: measure, description: Minutes}
  - {name: on_time_percent, type: "decimal(4,1)", role: measure, description: Arrivals under 15 minutes late}
