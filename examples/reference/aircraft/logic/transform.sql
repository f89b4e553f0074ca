SELECT tailnum AS tail_number, manufacturer, model, year AS year_built, engines, seats
FROM planes
