apiVersion: akili/v1
kind: Output

schema:
  - {name: manufacturer, type: string, primary_key: true, role: identity}
  - {name: model, type: string, primary_key: true, role: identity}
  - {name: airframes, type: integer, nullable: false, role: measure}
  - {name: flights, type: integer, nullable: false, role: measure}
  - {name: seat_miles, type: integer, nullable: false, role: measure}
