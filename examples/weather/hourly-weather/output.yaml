apiVersion: akili/v1
kind: Output

schema:
  - {name: origin, type: string, primary_key: true, role: identity, description: The airport of the station}
  - {name: observed_at, type: timestamp, primary_key: true, role: identity}
  - {name: temperature_f, type: float, role: measure}
  - {name: wind_mph, type: "decimal(6,1)", role: measure}
  - {name: rain_inches, type: "decimal(4,2)", nullable: false, role: measure}
  - {name: visibility_miles, type: float, role: measure}
