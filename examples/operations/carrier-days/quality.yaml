apiVersion: akili/v1
kind: Quality

checks:
  - name: no_flight_lost
    type: custom_sql
    sql: SELECT sum(scheduled) AS counted, (SELECT count(*) FROM flights) AS flown FROM {output}
    expect: counted = flown
