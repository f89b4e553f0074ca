SELECT
    carrier,
    flight AS flight_number,
    time_hour + to_minutes(minute) AS scheduled_at,
    make_date(year, month, day) AS flight_date,
    origin,
    dest AS destination,
    tailnum AS tail_number,
    dep_time IS NULL AS cancelled,
    dep_delay AS departure_delay,
    arr_delay AS arrival_delay,
    distance AS distance_miles
FROM departures
