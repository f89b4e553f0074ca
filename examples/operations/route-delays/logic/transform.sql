SELECT
    flights.origin,
    flights.destination,
    airports.name AS destination_name,
    count(*) AS flights,
    avg(flights.arrival_delay) AS mean_arrival_delay,
    100 * avg((flights.arrival_delay < 15)::INTEGER) AS on_time_percent
FROM flights
LEFT JOIN airports ON airports.code = flights.destination
GROUP BY ALL
