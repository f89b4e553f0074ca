SELECT carrier, trim(name) AS airline
FROM airline_list
