SELECT
    carrier,
    airline,
    rank() OVER (ORDER BY sum(on_time) / sum(scheduled) DESC) AS rank,
    sum(scheduled) AS scheduled,
    100 * sum(on_time) / sum(scheduled) AS on_time_percent
FROM carrier_days
GROUP BY carrier, airline
