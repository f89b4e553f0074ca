"""The ways in which a database could give fewer or other rows than it holds, without an error."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import count

import pytest

from engine.sources.databases.postgres_session import PostgresSession
from engine.sources.databases.slots import parse_lsn
from engine.sources.errors import InputRejected, InputUnavailable
from products.ingest.actions.watching import watch_input
from products.ingest.models import SharedSlot
from tenants.models import Event
from tests.products.ingest.test_databases import ORDERS, a_day_later, ids, incremental, insert, refreshed
from tests.support.products import connector_input


def captured(**config):
    return connector_input("orders", "source", "cdc", primary_key="id", **config)


def following(**config):
    """It states `reconcile`, so that these small tables are followed as large ones are."""
    return incremental(deletes="apply", **{"reconcile": "1d"} | config)


def in_utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def assert_equal(orders, database):
    stored = orders.stored().select(["id", "amount"]).to_pylist()
    assert sorted(tuple(row.values()) for row in stored) == sorted(database.run("SELECT id, amount FROM orders"))


def test_rows_that_are_gone_reject_the_batch_until_deletes_is_stated(database, make_input):
    database.run(ORDERS, *(insert(id, "09:00") for id in range(20)))
    orders = make_input(incremental())
    orders.sync()
    database.run("DELETE FROM orders WHERE id > 0")
    with a_day_later():
        for _ in range(2):
            with pytest.raises(InputRejected, match=r"19 stored rows are gone.*deletes: apply.*deletes: keep"):
                orders.sync()
        orders.redeploy(incremental(deletes="keep"))
        orders.sync()
        assert len(ids(orders)) == 20
        orders.redeploy(following())
        orders.sync()
    assert ids(orders) == [0]


@pytest.mark.parametrize(
    ("strategy", "config"),
    [
        (refreshed, {}),
        (refreshed, {"table": "recent"}),
        (refreshed, {"query": "SELECT * FROM hidden()"}),
        (following, {}),
        (captured, {}),
    ],
    ids=["table", "view", "function", "incremental", "cdc"],
)
def test_row_level_security_is_rejected_unless_declared(pg, reader, make_input, strategy, config):
    pg.run(ORDERS, *(insert(id, "09:00") for id in (1, 2, 3)), "CREATE VIEW recent AS TABLE orders")
    pg.run("CREATE FUNCTION hidden() RETURNS SETOF orders LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE orders; END'")
    orders = make_input(strategy(**config))
    orders.sync()
    pg.run("ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    pg.run("CREATE POLICY low ON orders USING (id < 3)")
    with pytest.raises(InputRejected, match=r"Row-level security.*orders.*BYPASSRLS.*row_security: accept"):
        orders.sync()
    assert ids(orders) == [1, 2, 3]
    orders.redeploy(strategy(row_security="accept", **config))
    orders.sync()
    pg.run("RESET ROLE", insert(0, "10:00"), insert(4, "10:00"))
    orders.sync()
    assert ids(orders) == [0, 1, 2]


@pytest.mark.slow
def test_a_column_that_the_user_may_no_longer_read_fails_the_read(pg, reader, make_input):
    pg.run(ORDERS, insert(1, "09:00"))
    orders = make_input(following())
    orders.sync()
    pg.run(f"REVOKE SELECT ON orders FROM {reader}", f"GRANT SELECT (id, at) ON orders TO {reader}")
    with pytest.raises(InputUnavailable, match="permission denied"):
        orders.sync()


def test_a_refresh_waits_for_a_reload_that_truncates_the_table(pg, make_input):
    pg.run(ORDERS, insert(1, "09:00"))
    orders = make_input(refreshed())

    def commit_once_waited_for():
        while not pg.run("SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'orders'::regclass"):
            pass
        reload.execute("COMMIT")

    with pg.connect() as reload, ThreadPoolExecutor() as pool:
        reload.execute(f"BEGIN; TRUNCATE orders; {insert(2, '09:00')}")
        pool.submit(commit_once_waited_for)
        orders.sync()
    assert ids(orders) == [2]


@pytest.mark.parametrize(
    "reload",
    ["TRUNCATE orders; INSERT INTO orders VALUES (2)", "DROP TABLE orders; CREATE TABLE orders AS SELECT 2 AS id"],
)
def test_a_table_that_is_reloaded_just_after_the_snapshot_is_not_read_as_empty(pg, make_input, monkeypatch, reload):
    pg.run("CREATE TABLE orders AS SELECT 1 AS id")
    begin = PostgresSession._begin
    monkeypatch.setattr(PostgresSession, "_begin", lambda session: (begin(session), pg.run(reload)))
    with pytest.raises(InputUnavailable, match="just as reading began"):
        make_input(refreshed()).sync()


@pytest.mark.parametrize("strategy", [following, captured])
@pytest.mark.slow
def test_what_changes_values_without_writing_rows_is_followed(pg, make_input, strategy):
    pg.run("CREATE TYPE mood AS ENUM ('sad')", "CREATE DOMAIN moods AS mood[]", ORDERS)
    pg.run("ALTER TABLE orders ADD mood mood DEFAULT 'sad', ADD past moods DEFAULT '{sad}'")
    pg.run(insert(1, "01:00", 1), insert(2, "09:00", 2))
    orders = make_input(strategy())
    orders.sync()
    for change in (
        "UPDATE orders SET amount = 3 WHERE id = 2; ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
        "ALTER TABLE orders ALTER amount TYPE int USING amount * 100",
        "ALTER TABLE orders DROP mood; ALTER TABLE orders ADD mood mood",
        "ALTER TYPE mood RENAME VALUE 'blue' TO 'low'",
        "CREATE TABLE next (LIKE orders INCLUDING ALL); INSERT INTO next SELECT id, 7, at FROM orders;"
        "DROP TABLE orders; ALTER TABLE next RENAME TO orders",
    ):
        pg.run(change)
        assert "again" in orders.sync().warnings[0]
        assert_equal(orders, pg)
        assert orders.stored()["mood"].to_pylist() == [
            mood for (mood,) in pg.run("SELECT mood FROM orders ORDER BY id")
        ]
    assert orders.sync().warnings == []


@pytest.mark.slow
def test_a_view_that_is_defined_anew_is_read_again(database, make_input):
    database.run(ORDERS, insert(1, "01:00", 1), insert(2, "09:00", 2))
    view = "CREATE OR REPLACE VIEW priced AS SELECT id, amount * {} AS amount, at FROM orders"
    database.run(view.format(2))
    orders = make_input(following(table="priced"))
    orders.sync()
    database.run(view.format(3))
    orders.sync()
    assert [row[:2] for row in orders.rows()] == [(1, 3), (2, 6)]


@pytest.mark.slow
def test_mysqls_altered_enum_and_dropped_partition_are_followed(mariadb, make_input):
    parts = "PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (2), PARTITION high VALUES LESS THAN (9))"
    mariadb.run(f"CREATE TABLE orders (id int PRIMARY KEY, amount enum('sad'), at datetime) {parts}")
    mariadb.run(insert(1, "01:00", 1), insert(2, "02:00", 1), insert(3, "09:00", 1))
    orders = make_input(following())
    orders.sync()
    for change in ("MODIFY amount enum('SAD')", "DROP PARTITION low"):
        mariadb.run(f"ALTER TABLE orders {change}")
        orders.sync()
        assert_equal(orders, mariadb)


@pytest.mark.parametrize("strategy", [following, captured])
@pytest.mark.slow
def test_partitions_that_come_and_go_take_their_rows_along(pg, make_input, strategy):
    pg.run(f"{ORDERS} PARTITION BY RANGE (id)", "CREATE TABLE high PARTITION OF orders FOR VALUES FROM (5) TO (9)")
    pg.run(ORDERS.replace("orders", "low"), "INSERT INTO low VALUES (1, 0, '2019-01-01')", insert(5, "09:00"))
    orders = make_input(strategy())
    orders.sync()
    attach, detach = "ALTER TABLE orders ATTACH PARTITION low DEFAULT", "ALTER TABLE orders DETACH PARTITION low"
    for change in (attach, f"{detach}; UPDATE low SET id = 2; {attach}", detach):
        pg.run(change)
        orders.sync()
        assert_equal(orders, pg)


@pytest.mark.parametrize("cursor", ["id", "at"])
@pytest.mark.slow
def test_a_source_that_was_restored_to_an_earlier_cursor_is_followed(database, make_input, cursor):
    database.run(ORDERS, insert(1, "01:00"), insert(2, "02:00"), insert(3, "09:00"))
    orders = make_input(following(cursor_field=cursor))
    orders.sync()
    database.run("DELETE FROM orders WHERE id > 1", insert(2, "03:00", 7))
    orders.sync()
    assert_equal(orders, database)
    database.run(insert(3, "04:00", 8))
    assert orders.sync().warnings == []
    assert_equal(orders, database)


@pytest.mark.slow
def test_a_transaction_that_outlasts_the_lookback_loses_no_row(pg, make_input):
    pg.run(ORDERS, insert(0, "01:00"))
    orders = make_input(incremental())
    orders.sync()
    with pg.connect() as slow, slow.transaction():
        slow.execute(insert(1, "02:00"))
        pg.run(insert(2, "09:00"))
        orders.sync()
    orders.sync()
    assert ids(orders) == [0, 1, 2]


@pytest.fixture
def case_insensitive_type(database):
    """A type of text in which case does not count."""
    if not hasattr(database.connection, "pgconn"):
        return "varchar(9)"
    database.run("CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
    return "text COLLATE blind"


def test_keys_that_differ_only_in_case_or_spaces_are_different_rows(database, case_insensitive_type, make_input):
    database.run(f"CREATE TABLE orders (id {case_insensitive_type}, amount int, at timestamp NULL)")
    database.run(insert("'Vm9r'", "09:00", 1), insert("'Vm9R'", "09:00", 2), insert("'Vm9r '", "09:01", 3))
    orders = make_input(incremental(query="SELECT * FROM orders"))
    orders.sync()
    assert_equal(orders, database)
    database.run(insert("'VM9R'", "10:00", 4))
    with a_day_later():
        orders.sync()
    assert_equal(orders, database)


@pytest.mark.parametrize("config", [{}, {"deletes": "keep", "query": "SELECT * FROM orders"}], ids=["table", "query"])
@pytest.mark.slow
def test_a_key_that_is_respelled_in_a_case_blind_index_stays_one_row(
    database, case_insensitive_type, make_input, config
):
    database.run(
        ORDERS.replace("id int", f"id {case_insensitive_type}"), insert("'ana'", "01:00"), insert("'zoe'", "01:00")
    )
    orders = make_input(incremental(**config))
    orders.sync()
    database.run("DELETE FROM orders WHERE id = 'ana'", insert("'ANA'", "09:00", 1))
    orders.sync()
    assert ids(orders) == ["ANA", "zoe"]
    database.run("UPDATE orders SET id = 'Zoë' WHERE id = 'zoe'")
    with a_day_later():
        orders.sync()
    assert ids(orders) == ["ANA", "Zoë"]


def test_a_kept_row_is_not_replaced_by_a_key_that_the_source_tells_apart(mariadb, make_input):
    mariadb.run(ORDERS.replace("id int", "id varchar(9) COLLATE utf8mb4_bin"), insert("'ana'", "01:00"))
    orders = make_input(incremental(deletes="keep"))
    orders.sync()
    mariadb.run("DELETE FROM orders", insert("'ANA'", "09:00"))
    orders.sync()
    assert ids(orders) == ["ANA", "ana"]


@pytest.mark.parametrize(
    "query",
    [
        "WITH RECURSIVE n AS (SELECT 1 AS id UNION ALL SELECT id + 1 FROM n WHERE id < 2000) SELECT * FROM n",
        "SELECT id, repeat('x', id * 2000000000) AS note FROM orders",
    ],
)
def test_a_result_that_mysql_cuts_short_with_a_warning_is_rejected(mariadb, make_input, query):
    mariadb.run(ORDERS, insert(1, "09:00"))
    with pytest.raises(InputRejected, match="incomplete"):
        make_input(refreshed(query=query)).sync()


@pytest.mark.slow
def test_a_statement_timeout_in_mid_stream_stores_nothing(pg, make_input):
    pg.run(f"ALTER DATABASE {pg.connection.info.dbname} SET statement_timeout = '300ms'")
    orders = make_input(refreshed(query="SELECT id FROM generate_series(1, 3) id WHERE id < 3 OR pg_sleep(id) IS NULL"))
    with pytest.raises(InputUnavailable, match="timeout"):
        orders.sync()
    assert orders.state.snapshot_id is None


def test_inheriting_tables_are_read_whole_or_refused(pg, make_input):
    pg.run(ORDERS, insert(1, "09:00"))
    orders = make_input(captured())
    orders.sync()
    pg.run("CREATE TABLE archive () INHERITS (orders)")
    pg.run("INSERT INTO archive SELECT generate_series(1, 4), 5, '2019-01-01'")
    watch_input(orders.table, orders.input)
    assert Event.objects.filter(type="input.changed").exists()
    with pytest.raises(InputRejected, match=r"archive inherits.*Use incremental"):
        orders.sync()
    orders.redeploy(following())
    orders.sync()
    assert [row[:2] for row in orders.rows()] == [(1, 0), (2, 5), (3, 5), (4, 5)]


@pytest.mark.slow
def test_a_publication_or_an_identity_that_was_tampered_with_leads_to_a_new_copy(pg, make_input):
    pg.run(ORDERS, insert(1, "09:00"), "ALTER TABLE orders ALTER amount SET NOT NULL")
    pg.run("CREATE UNIQUE INDEX amounts ON orders (amount)")
    orders = make_input(captured())
    orders.sync()
    publication = f"ALTER PUBLICATION {SharedSlot.objects.get().name}"
    for change, undo in (
        (f"{publication} SET TABLE orders WHERE (id > 100)", "SELECT"),
        (f"{publication} SET TABLE orders (id, at)", "SELECT"),
        (
            f"{publication} SET (publish = 'insert')",
            f"{publication} SET (publish = 'insert, update, delete, truncate')",
        ),
        (f"{publication} DROP TABLE orders", f"{publication} ADD TABLE orders"),
        ("ALTER TABLE orders REPLICA IDENTITY USING INDEX amounts", "ALTER TABLE orders REPLICA IDENTITY DEFAULT"),
    ):
        pg.run(change, "UPDATE orders SET id = id + 1, amount = amount + 1", undo)
        assert "copied again" in orders.sync().warnings[0]
        assert_equal(orders, pg)


@pytest.mark.parametrize("ahead", [["lsn"], ["lsn", "confirmed"]])
@pytest.mark.slow
def test_a_rewound_change_log_causes_a_full_copy(pg, make_input, ahead):
    """The stored position is moved on, which stands in for restoring the server from a disk's snapshot."""
    pg.run(ORDERS, insert(1, "09:00"))
    orders = make_input(captured())
    orders.sync()
    pg.run(insert(2, "09:00"))
    [(lsn,)] = pg.run("SELECT pg_current_wal_flush_lsn()::text") if "confirmed" in ahead else [("FFFF/0",)]
    SharedSlot.objects.update(**dict.fromkeys(ahead, parse_lsn(lsn)))
    assert "log went back" in orders.sync().warnings[0]
    assert ids(orders) == [1, 2]


@pytest.mark.slow
def test_a_slot_that_the_server_gave_up_leads_to_a_new_copy(pg, make_input):
    pg.run(ORDERS, insert(1, "09:00"))
    orders = make_input(captured())
    orders.sync()
    pg.run("ALTER SYSTEM SET max_slot_wal_keep_size = 0", "SELECT pg_reload_conf()")
    try:
        for id in (2, 3, 4):
            pg.run(insert(id, "09:00"), "SELECT pg_switch_wal()", "CHECKPOINT")
    finally:
        pg.run("ALTER SYSTEM RESET max_slot_wal_keep_size", "SELECT pg_reload_conf()")
    assert pg.run("SELECT wal_status FROM pg_replication_slots WHERE database = current_database()") == [("lost",)]
    assert "slot was lost" in orders.sync().warnings[0]
    assert ids(orders) == [1, 2, 3, 4]


@pytest.mark.slow
def test_cdc_notices_rows_that_share_a_key_with_no_unique_index(pg, make_input):
    pg.run(ORDERS.replace("PRIMARY KEY", ""), "ALTER TABLE orders REPLICA IDENTITY FULL", insert(1, "09:00", 1))
    orders = make_input(captured())
    orders.sync()
    pg.run(insert(1, "09:00", 2), "DELETE FROM orders WHERE amount = 1")
    orders.sync()
    assert_equal(orders, pg)
    pg.run(insert(1, "09:00", 3))
    with pytest.raises(InputRejected, match="Several rows have the key id = 1"):
        orders.sync()


@pytest.mark.parametrize(
    ("source", "strategy"),
    [
        ("pg", captured),
        ("mariadb", following),
        *(pytest.param("pg", each, marks=pytest.mark.slow) for each in (refreshed, following)),
    ],
)
def test_times_with_no_zone_are_read_in_the_declared_one(request, make_input, source, strategy):
    database = request.getfixturevalue(source)
    zoneless, zoned = ("timestamp", "timestamptz") if source == "pg" else ("datetime", "timestamp NULL")
    database.run("SET time_zone = '+00:00'" if source == "mariadb" else "SET TimeZone = 'UTC'")
    database.run(f"CREATE TABLE orders (id int PRIMARY KEY, at {zoneless}, paid {zoned})")

    def add(id, at):
        database.run(f"INSERT INTO orders VALUES ({id}, '2020-{at}', '2020-01-01 12:00')")

    add(1, "07-01 12:00")
    orders = make_input(strategy())
    orders.sync()
    orders.redeploy(strategy(timezone="America/New_York"))
    # The clocks go back at 02:00, so the last of these is also the latest.
    for id, at in enumerate(["07-01 12:30", "11-01 01:50", "11-01 01:05"], 2):
        add(id, at)
        orders.sync()
    times = ["07-01 16:00", "07-01 16:30", "11-01 05:50", "11-01 05:05"]
    assert orders.rows() == [(id, in_utc(f"2020-{at}"), in_utc("2020-01-01 12:00")) for id, at in enumerate(times, 1)]
    database.run("INSERT INTO orders VALUES (5, '2021-03-14 02:30', NULL)")
    with pytest.raises(InputRejected, match="America/New_York skipped"):
        orders.sync()
    database.run("UPDATE orders SET at = '2021-03-14 03:30' WHERE id = 5")
    orders.sync()
    assert orders.rows()[-1][1] == in_utc("2021-03-14 07:30")


def test_an_array_of_times_is_read_in_the_declared_zone(pg, make_input):
    query = "SELECT ARRAY[timestamp '2020-01-01 03:00', NULL] AS times UNION ALL SELECT NULL"
    orders = make_input(refreshed(query=query, timezone="Africa/Nairobi"))
    orders.sync()
    assert orders.rows() == [([in_utc("2020-01-01"), None],), (None,)]


@pytest.mark.parametrize(
    ("source", "strategy", "seed"),
    [
        ("pg", following, 0),
        *(
            pytest.param(source, strategy, seed, marks=pytest.mark.slow)
            for source in ("pg", "mariadb")
            for strategy in (refreshed, following, incremental, captured)
            for seed in (1, 2)
            if (source, strategy) != ("mariadb", captured)
        ),
    ],
)
def test_however_the_source_is_changed_a_green_run_equals_it(request, make_input, source, strategy, seed):
    database, dice, ticks = request.getfixturevalue(source), random.Random(f"{strategy.__name__} {seed}"), count(1)
    if source == "pg":
        request.getfixturevalue("reader")

    def changes():
        tick, some = next(ticks), f"id % 3 = {dice.randrange(3)} AND id > 0"
        at = f"'{2000 + tick // 12}-{tick % 12 + 1}-01'"
        yield f"INSERT INTO orders (id, amount, at) VALUES ({tick}, {dice.randrange(99)}, {at})"
        yield f"INSERT INTO orders (id, amount, at) VALUES ({tick}, 1, {dice.choice(['NULL', repr('1999-01-01')])})"
        yield f"UPDATE orders SET amount = amount + 1, at = {at} WHERE {some}"
        yield f"DELETE FROM orders WHERE {some}"
        yield f"ALTER TABLE orders ADD extra_{tick} int DEFAULT 1"
        if source == "pg":
            yield "ALTER TABLE orders ALTER amount TYPE int USING amount + 1"
            yield "ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"

    database.run(ORDERS, "INSERT INTO orders VALUES (0, 0, '1990-01-01')")
    orders, green = make_input(strategy(**({"reconcile": "1s"} if strategy in (following, incremental) else {}))), 0
    for day in range(8):
        before = orders.rows() if day else None
        for _ in range(3 if day else 0):
            database.run(change := dice.choice(list(changes())))
            if "SECURITY" in change:
                break
        with a_day_later(day):
            try:
                orders.sync()
            except InputRejected:
                assert orders.rows() == before
                continue
            finally:
                if source == "pg":
                    database.run("ALTER TABLE orders DISABLE ROW LEVEL SECURITY")
        green += 1
        assert orders.stored().num_columns == len(database.run("SELECT * FROM orders")[0])
        assert_equal(orders, database)
    assert green > (0 if strategy is incremental else 2)
