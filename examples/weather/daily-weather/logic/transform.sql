SELECT
    origin,
    timezone('America/New_York', observed_at)::DATE AS day,
    max(wind_mph) AS strongest_wind_mph,
    sum(rain_inches) AS rain_inches,
    CASE
        WHEN max(wind_mph) >= 28 THEN 'windy'
        WHEN sum(rain_inches) >= 0.1 THEN 'wet'
        ELSE 'fair'
    END AS conditions
FROM hourly_weather
GROUP BY 1, 2
