SELECT
    flights.origin,
    weather.day,
    weather.conditions,
    count(*) AS departures,
    count(*) FILTER (flights.cancelled) AS cancellations,
    avg(flights.departure_delay) AS mean_delay
FROM flights
JOIN daily_weather AS weather ON weather.origin = flights.origin AND weather.day = flights.flight_date
GROUP BY ALL
