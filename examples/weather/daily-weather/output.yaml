apiVersion: akili/v1
kind: Output

schema:
  - {name: origin, type: string, primary_key: true, role: identity}
  - {name: day, type: date, primary_key: true, role: identity, description: The day in New York}
  - {name: strongest_wind_mph, type: "decimal(6,1)", role: measure}
  - {name: rain_inches, type: "decimal(5,2)", nullable: false, role: measure}
  - {name: conditions, type: string, nullable: false, description: "fair, wet or windy"}

semantic_intents:
  flying_conditions:
    description: Whether the weather is likely to hold up departures
    columns: [conditions]
    tiers: [fair, wet, windy]
