-- A tool-hire shop in 15 tables, with what makes real schemas awkward.
CREATE TYPE wear AS ENUM ('new', 'good', 'worn-out');
CREATE DOMAIN model_year AS integer CHECK (VALUE BETWEEN 1950 AND 2100);
CREATE DOMAIN price AS numeric(6, 2) CHECK (VALUE >= 0);

CREATE TABLE region (region_id serial PRIMARY KEY, region char(20) NOT NULL, last_update timestamp NOT NULL DEFAULT now());
CREATE TABLE town (town_id serial PRIMARY KEY, town text, region_id smallint REFERENCES region, position point);
CREATE TABLE depot (code text PRIMARY KEY, town_id integer REFERENCES town, opens time, network inet);
CREATE TABLE staff (staff_id uuid PRIMARY KEY, "Full Name" text, picture bytea, active boolean, "order" integer);
CREATE TABLE customer (
    customer_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, email varchar(50), settings jsonb, joined date,
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE maker (maker_id serial PRIMARY KEY, name text, founded model_year);
CREATE TABLE category (name text NOT NULL UNIQUE, parent text);
CREATE TABLE tool (
    tool_id serial PRIMARY KEY, title text, made model_year, rate price, condition wear, features text[], history wear[],
    weight real, words tsvector, last_update timestamp NOT NULL DEFAULT now()
);
CREATE TABLE tool_category (tool_id integer, category text, last_update timestamp DEFAULT now(), PRIMARY KEY (tool_id, category));
CREATE TABLE "StockItem" ("ItemId" serial PRIMARY KEY, tool_id integer, depot text, "2nd_hand" boolean);
CREATE TABLE hire (hire_id serial PRIMARY KEY, customer_id bigint, period tsrange, grace interval, deposit money);
CREATE TABLE payment (
    payment_id integer, hire_id integer, amount numeric, paid_at timestamptz, PRIMARY KEY (paid_at, payment_id)
) PARTITION BY RANGE (paid_at);
CREATE TABLE payment_early PARTITION OF payment FOR VALUES FROM (MINVALUE) TO ('2026-02-01');
CREATE TABLE payment_late PARTITION OF payment DEFAULT;
CREATE TABLE door_log (at timestamp, door integer) PARTITION BY LIST (door);
CREATE TABLE door_log_all PARTITION OF door_log DEFAULT;
CREATE TABLE note (row_id integer, body text);
CREATE TABLE refund (refund_id serial PRIMARY KEY, amount numeric, reasons integer[]);
CREATE VIEW tool_list AS SELECT title, rate FROM tool;

INSERT INTO region (region) VALUES ('Coast'), ('Rift');
INSERT INTO town (town, region_id, position) VALUES ('Kilifi', 1, '(39.8,-3.6)'), ('Nakuru', 2, NULL);
INSERT INTO depot VALUES ('007', 1, '08:30', '192.0.2.0/24');
INSERT INTO staff VALUES (gen_random_uuid(), 'Desk One', '\x00ff', true, 1), (gen_random_uuid(), NULL, NULL, NULL, NULL);
INSERT INTO customer (email, settings, joined)
SELECT 'c' || n || '@example.com', jsonb_build_object('n', n), date '2026-01-01' + n % 90 FROM generate_series(1, 600) n;
INSERT INTO maker (name, founded) VALUES ('Anvil', 1972);
INSERT INTO category VALUES ('drills', NULL), ('saws', 'drills');
INSERT INTO tool (title, made, rate, condition, features, history, weight, words) VALUES
    ('Drill', 2020, 4.99, 'worn-out', '{cordless,"two, speeds",NULL}', '{new,good}', 0.1, to_tsvector('simple', 'red drill')),
    ('Saw', NULL, NULL, NULL, '{}', NULL, NULL, NULL);
INSERT INTO tool_category VALUES (1, 'drills'), (1, 'saws'), (2, 'saws');
INSERT INTO "StockItem" (tool_id, depot, "2nd_hand") VALUES (1, '007', true), (2, '007', false);
INSERT INTO hire (customer_id, period, grace, deposit)
SELECT n % 600 + 1, tsrange('2026-01-01', NULL), '2 days', 12.5 FROM generate_series(1, 3000) n;
-- The last amount has more digits than any that a sample would see.
INSERT INTO payment
SELECT n, n, CASE n WHEN 3000 THEN 123456.789 ELSE 2.5 END, timestamptz '2026-01-01 00:00Z' + n * interval '1 hour'
FROM generate_series(1, 3000) n;
-- Rows that repeat, but only after more than a sample would see.
INSERT INTO door_log SELECT timestamp '2026-01-01' + least(n, 1500) * interval '1 minute', 1 FROM generate_series(1, 1502) n;
INSERT INTO note VALUES (1, 'same'), (1, 'same');
