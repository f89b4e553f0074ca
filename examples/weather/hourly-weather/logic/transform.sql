SELECT
    origin,
    time_hour AS observed_at,
    temp AS temperature_f,
    wind_speed AS wind_mph,
    precip AS rain_inches,
    visib AS visibility_miles
FROM observations
