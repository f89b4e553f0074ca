apiVersion: akili/v1
kind: Output

schema:
  - {name: carrier, type: string, primary_key: true, role: identity, description: Two-character IATA code}
  - {name: airline, type: string, nullable: false, description: The name that the carrier trades under}
