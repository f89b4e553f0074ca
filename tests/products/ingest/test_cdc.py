import random
import secrets
from contextlib import suppress

import psycopg
import pytest
from django.utils import timezone

from engine.lake import LakeTable
from engine.sources.connectors import postgres
from engine.sources.databases import cdc, changes, copying, postgres_session
from engine.sources.databases.slots import ReplicationSlot, parse_lsn
from engine.sources.errors import InputRejected, InputUnavailable
from products.connections.actions import update_connection
from products.connections.queries import get_connection
from products.deploys.actions import retire
from products.ingest import queries
from products.ingest.actions.watching import watch_input
from products.ingest.change_store import StoredChanges
from products.ingest.models import KeptChanges, SharedSlot
from products.ingest.tasks import watch_source
from products.ingest.writer import InputWriter
from tenants.models import Event
from tests.support.products import connector_input, product

ORDERS = "CREATE TABLE orders (id int PRIMARY KEY, status text, note text, fee numeric)"
CAPTURED = connector_input("orders", "source", "cdc", primary_key="id")
LONG = secrets.token_hex(25_000)


@pytest.fixture
def orders(pg, make_input):
    pg.run(ORDERS, f"INSERT INTO orders VALUES (1, 'new', '{LONG}', 1.5)")
    orders = make_input(CAPTURED)

    def sync_equals_source(**options):
        ingested = orders.sync(**options)
        assert orders.rows() == pg.run("SELECT * FROM orders ORDER BY id")
        return ingested

    orders.sync_equals_source = sync_equals_source
    return orders


def slots(pg):
    return pg.run("SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE database = current_database()")


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_long_text_survives_an_update_of_another_column(pg, orders, identity):
    pg.run(f"ALTER TABLE orders REPLICA IDENTITY {identity}")
    orders.sync_equals_source()
    pg.run(f"INSERT INTO orders VALUES (2, 'new', '{LONG}2', 0.125)", "UPDATE orders SET status = 'paid'")
    assert orders.sync_equals_source().warnings == []
    pg.run("UPDATE orders SET id = id + 10", "UPDATE orders SET status = 'sent'", "INSERT INTO orders VALUES (1)")
    assert orders.sync_equals_source().warnings == []


def test_a_truncate_and_a_new_column_leave_the_table_equal_to_the_source(pg, orders):
    orders.sync()
    pg.run("INSERT INTO orders VALUES (2)", "TRUNCATE orders", "INSERT INTO orders VALUES (3)")
    orders.sync_equals_source()
    pg.run("ALTER TABLE orders ADD COLUMN tier text DEFAULT 'basic'")
    orders.sync_equals_source()
    assert len(slots(pg)) == 1


@pytest.mark.parametrize(
    ("meanwhile", "note"),
    [
        ("UPDATE orders SET id = id + 1000 WHERE id IN (2, 290)", "went on"),
        ("UPDATE orders SET id = 0 WHERE id = 299", "made again"),
    ],
)
def test_a_first_copy_goes_on_after_a_crash_whatever_changed_meanwhile(pg, orders, crash, monkeypatch, meanwhile, note):
    monkeypatch.setattr(copying, "PART_ROWS", 100)
    monkeypatch.setattr(postgres_session, "_BATCH_BYTES", 500)
    pg.run("INSERT INTO orders SELECT generate_series(2, 300), 'new', NULL, 1.5", "ANALYZE orders")
    pg.run(f"UPDATE orders SET note = '{LONG}' WHERE id = 299")
    with crash(LakeTable, "append"):
        orders.sync()
    assert orders.state.snapshot_id is None
    pg.run("DELETE FROM orders WHERE id IN (3, 280)", "UPDATE orders SET status = 'paid' WHERE id IN (1, 270, 299)")
    pg.run("INSERT INTO orders VALUES (-1), (400)", meanwhile)

    seen = []
    assert note in orders.sync_equals_source(progress=seen.append).warnings[-1]
    assert seen[0] > 100


def test_writes_during_the_first_copy_come_once_and_after_it(pg, orders, monkeypatch):
    real = cdc._Table.relation

    def write_first(table, *arguments):
        pg.run("UPDATE orders SET id = 5", "INSERT INTO orders VALUES (1, 'late')")
        return real(table, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(cdc._Table, "relation", write_first)
        orders.sync()
    assert [row[:2] for row in orders.rows()] == [(1, "new")]
    orders.sync_equals_source()


@pytest.mark.parametrize(
    "moment",
    [(LakeTable, "merge"), (InputWriter, "record_commit"), (ReplicationSlot, "advance", 2), (StoredChanges, "trim", 2)],
    ids=lambda moment: moment[1],
)
def test_a_crash_loses_and_repeats_no_change(pg, orders, crash, moment):
    orders.sync()
    pg.run("UPDATE orders SET id = 2", "INSERT INTO orders VALUES (1, 'another')")
    with crash(*moment):
        orders.sync()
    assert parse_lsn(slots(pg)[0][0]) <= SharedSlot.objects.get().lsn
    assert orders.sync_equals_source().warnings == []
    assert not KeptChanges.objects.exists()


@pytest.mark.parametrize(
    "loss", ["pg_drop_replication_slot('{}')", "pg_replication_slot_advance('{}', pg_current_wal_flush_lsn())"]
)
def test_a_slot_that_is_gone_or_past_what_is_stored_leads_to_a_new_copy(pg, orders, loss):
    orders.sync()
    pg.run("UPDATE orders SET id = 2", f"SELECT {loss.format(SharedSlot.objects.get().name)}")
    assert "slot was lost" in orders.sync_equals_source().warnings[0]


def test_a_quiet_tables_slot_advances_but_never_past_what_is_stored(pg, orders):
    first = orders.sync()
    pg.run("CREATE TABLE busy AS SELECT repeat('x', 1000) FROM generate_series(1, 20000)")
    watch_input(orders.table, orders.input)
    assert parse_lsn(slots(pg)[0][0]) <= SharedSlot.objects.get().lsn
    assert parse_lsn(slots(pg)[0][0]) > parse_lsn(first.position_after["lsn"]) + 20_000_000
    assert not Event.objects.filter(type="input.changed").exists()

    pg.run("INSERT INTO orders VALUES (2)")
    for _ in range(2):
        watch_input(orders.table, orders.input)
    assert Event.objects.filter(type="input.changed").count() == 1
    assert orders.sync_equals_source().warnings == []


def test_a_slot_that_holds_back_too_much_is_reported_once_and_so_is_its_recovery(orders, settings):
    orders.sync()
    for limit, lagging in ((-1, 1), (-1, 1), (2**40, 0)):
        settings.CDC_LAG_WARNING_BYTES = limit
        watch_input(orders.table, orders.input)
        assert queries.lagging_inputs().count() == lagging
    reported = Event.objects.filter(type__in=["input.lagging", "input.caught_up"]).order_by("pk")
    assert [event.type for event in reported] == ["input.lagging", "input.caught_up"]


@pytest.mark.parametrize(
    ("error", "sweeps", "polled"), [("", 1, False), ("", 2, True), ("No answer.", 2, False), ("No answer.", 24, True)]
)
def test_a_source_is_watched_at_every_second_sweep_and_less_often_if_it_fails(orders, settings, error, sweeps, polled):
    orders.sync()
    last = timezone.now() - sweeps * settings.SWEEP_EVERY
    orders.state.save_fields(watched_at=last, watch_error=error)
    watch_source(orders.state.pk)
    assert (orders.state.watched_at > last) == polled


def test_a_change_starts_a_run_and_retiring_the_product_drops_the_slot(pg, mesh):
    pg.run(ORDERS, "INSERT INTO orders VALUES (1, 'new')")
    orders = mesh.deploy(product(inputs=[CAPTURED], columns={"id": "integer", "status": "string"}))
    pg.run("UPDATE orders SET status = 'paid'")
    watch_source.wake_due()
    mesh.work()
    assert orders.rows() == [{"id": 1, "status": "paid"}]
    retire(orders.product, actor=mesh.actor)
    mesh.work()
    assert slots(pg) == pg.run("SELECT pubname FROM pg_publication") == []


def test_a_suspended_tenants_slot_still_alerts_and_archiving_releases_it(pg, mesh, set_state, mail, settings):
    pg.run(ORDERS, "INSERT INTO orders VALUES (1, 'new')")
    schedule = {"schedule": {"min_interval": "0s"}}
    orders = mesh.deploy(product(inputs=[CAPTURED], columns={"id": "integer", "status": "string"}, compute=schedule))
    set_state("suspended")
    pg.run("UPDATE orders SET status = 'paid'")
    settings.CDC_LAG_WARNING_BYTES = -1
    watch_source.wake_due()
    mesh.work()
    assert any("holds back too much" in each["Subject"] for each in mail)
    assert len(orders.runs()) == 1

    set_state("archived")
    mesh.work()
    assert slots(pg) == pg.run("SELECT pubname FROM pg_publication") == []
    set_state("active")
    mesh.work()
    assert orders.rows() == [{"id": 1, "status": "paid"}]


def test_the_slot_of_a_dropped_table_is_still_reported(pg, orders, settings):
    orders.sync()
    pg.run("DROP TABLE orders")
    settings.CDC_LAG_WARNING_BYTES = -1
    watch_input(orders.table, orders.input)
    assert Event.objects.filter(type__in=["input.lagging", "input.changed"]).count() == 2


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("CREATE TABLE orders (id int, status text)", "no replica identity"),
        ("CREATE TABLE orders (id int PRIMARY KEY DEFERRABLE, status text)", "no replica identity"),
        ("CREATE TABLE orders (id int, status text PRIMARY KEY)", "replica identity of orders is status"),
        ("CREATE UNLOGGED TABLE orders (id int PRIMARY KEY, status text)", "not a logged table"),
    ],
)
def test_a_table_that_cannot_be_followed_is_refused_before_it_is_published(pg, make_input, table, cause):
    pg.run(table, "INSERT INTO orders VALUES (1, 'new')")
    with pytest.raises(InputRejected, match=cause):
        make_input(CAPTURED).sync()
    assert slots(pg) == pg.run("SELECT pubname FROM pg_publication") == []
    assert pg.run("UPDATE orders SET id = 2 RETURNING id") == [(2,)]


@pytest.mark.parametrize(("version", "cause"), [(12, "needs PostgreSQL 13"), (18, "would stop its updates")])
def test_what_another_version_cannot_do_is_refused_before_it_is_published(pg, make_input, monkeypatch, version, cause):
    monkeypatch.setattr(psycopg.ConnectionInfo, "server_version", version * 10_000)
    pg.run("CREATE TABLE orders (id int, twice int GENERATED ALWAYS AS (id * 2) STORED)")
    pg.run("ALTER TABLE orders REPLICA IDENTITY FULL")
    with pytest.raises(InputRejected, match=cause):
        make_input(CAPTURED).sync()
    assert pg.run("SELECT pubname FROM pg_publication") == []


def test_a_server_that_says_it_is_a_standby_is_refused(pg, orders):
    pg.run("CREATE FUNCTION public.pg_is_in_recovery() RETURNS bool LANGUAGE sql AS 'SELECT true'")
    pg.run(f"ALTER DATABASE {pg.connection.info.dbname} SET search_path = public, pg_catalog")
    with pytest.raises(InputRejected, match="Connect to the primary"):
        orders.sync()


def test_the_log_is_no_way_around_row_level_security(pg, orders, admin):
    user = f"u{secrets.token_hex(4)}"
    pg.run(f"CREATE ROLE {user} LOGIN REPLICATION PASSWORD 'hush'", f"ALTER TABLE orders OWNER TO {user}")
    pg.run("ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    update_connection(get_connection("source"), config={"username": user, "password": "hush"}, actor=admin)
    with pytest.raises(InputRejected, match="Row-level security"):
        orders.sync()


def test_a_slot_that_waits_for_an_open_transaction_says_so(pg, orders, monkeypatch):
    monkeypatch.setitem(postgres._SETTINGS, "lock_timeout", "200ms")
    with pg.connect() as other, other.transaction():
        other.execute("INSERT INTO orders VALUES (2)")
        with pytest.raises(InputUnavailable, match="open transactions"):
            orders.sync()
    orders.sync_equals_source()


def test_a_limit_on_idle_transactions_does_not_end_a_copy(pg, orders):
    pg.run(f"ALTER DATABASE {pg.connection.info.dbname} SET idle_in_transaction_session_timeout = 1")
    assert orders.sync_equals_source().rows == 1


def test_partitions_and_keys_that_pass_each_other_are_followed(pg, make_input):
    pg.run("CREATE TABLE orders (id int, status text) PARTITION BY RANGE (id)")
    for name, bounds in (("low", "(0) TO (3)"), ("high", "(3) TO (99)")):
        pg.run(f"CREATE TABLE {name} PARTITION OF orders FOR VALUES FROM {bounds}")
    pg.run(*(f"ALTER TABLE {name} REPLICA IDENTITY FULL" for name in ("orders", "low", "high")))
    pg.run("INSERT INTO orders VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    orders = make_input(CAPTURED)
    orders.sync()
    pg.run("UPDATE orders SET status = 'z' WHERE id = 3", "DELETE FROM orders WHERE id = 1")
    assert orders.sync().warnings == []
    pg.run("UPDATE orders SET id = id + 1")
    orders.sync()
    assert orders.rows() == [(3, "b"), (4, "z")]


@pytest.mark.parametrize("seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 12))])
def test_after_a_random_workload_the_table_equals_the_source(pg, orders, monkeypatch, seed):
    dice = random.Random(seed)
    monkeypatch.setattr(changes, "CHUNK_BYTES", dice.choice([20_000, 2**20]) if seed > 2 else 20_000**seed)

    def statement():
        id, other = dice.randrange(12), dice.randrange(12)
        note = dice.choice(["NULL", "''", "'it''s \\ \"é\"'", f"'{dice.randbytes(4000).hex()}'"])
        return dice.choice(
            [
                f"INSERT INTO orders VALUES ({id}, 'new', {note}, {dice.randrange(999) / 8})",
                f"INSERT INTO orders VALUES ({id}, NULL, '{dice.randbytes(4000).hex()}')",
                f"UPDATE orders SET status = 's{other}' WHERE id % 3 = {id % 3}",
                f"UPDATE orders SET note = {note} WHERE id = {id}",
                f"UPDATE orders SET id = {other} WHERE id = {id}",
                f"DELETE FROM orders WHERE id = {id}",
            ]
        )

    for _ in range(5):
        for _ in range(25):
            with (
                suppress(psycopg.errors.UniqueViolation),
                pg.connection.transaction(force_rollback=dice.random() < 0.1),
            ):
                pg.run(*(statement() for _ in range(dice.randint(1, 3))))
        assert orders.sync_equals_source().warnings == []
