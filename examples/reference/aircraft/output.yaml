apiVersion: akili/v1
kind: Output

schema:
  - {name: tail_number, type: string, primary_key: true, role: identity, description: FAA registration}
  - {name: manufacturer, type: string, nullable: false}
  - {name: model, type: string, nullable: false}
  - {name: year_built, type: integer}
  - {name: engines, type: integer, role: measure}
  - {name: seats, type: integer, role: measure}
