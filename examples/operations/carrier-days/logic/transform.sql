SELECT
    flights.carrier,
    flights.flight_date AS day,
    airlines.airline,
    count(*) AS scheduled,
    count(*) FILTER (flights.cancelled) AS cancelled,
    count(*) FILTER (flights.arrival_delay < 15) AS on_time
FROM flights
JOIN airlines USING (carrier)
GROUP BY ALL
