SELECT
    aircraft.manufacturer,
    aircraft.model,
    count(DISTINCT aircraft.tail_number) AS airframes,
    count(*) AS flights,
    sum(aircraft.seats * flights.distance_miles) AS seat_miles
FROM flights
JOIN aircraft USING (tail_number)
WHERE NOT flights.cancelled
GROUP BY ALL
