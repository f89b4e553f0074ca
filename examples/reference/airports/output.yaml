apiVersion: akili/v1
kind: Output

schema:
  - {name: code, type: string, primary_key: true, role: identity, description: FAA location identifier}
  - {name: name, type: string, nullable: false}
  - {name: latitude, type: float, nullable: false, description: Degrees north}
  - {name: longitude, type: float, nullable: false, description: Degrees east}
  - {name: altitude_feet, type: integer, role: measure}
  - {name: time_zone, type: string, description: IANA name}
