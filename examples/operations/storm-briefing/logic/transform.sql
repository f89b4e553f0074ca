SELECT
    origin,
    conditions,
    count(*) AS days,
    100 * sum(cancellations) / sum(departures) AS cancelled_percent,
    arg_max(day, mean_delay) AS worst_day
FROM weather_delays
GROUP BY ALL
