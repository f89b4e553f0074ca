"""Several inputs follow one database through one replication slot."""

import itertools
import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from engine.sources.databases import cdc, feed, pgoutput
from engine.sources.databases.slots import parse_lsn
from engine.sources.errors import InputRejected, InputUnavailable
from products.ingest import actions
from products.ingest.actions import cleanup
from products.ingest.actions.watching import release_unused, watch_input
from products.ingest.change_store import StoredChanges, drop_kept_changes
from products.ingest.models import Capture, KeptChanges, SharedSlot
from tests.support.products import connector_input
from tests.support.web import signed_in

SLOW = pytest.mark.slow


@pytest.fixture
def table(pg, make_input):
    """`table("a")` makes that table with one row, and a product that follows it."""
    numbers = itertools.count()

    def table(name, *, create=True, **config):
        if create:
            pg.run(f"CREATE TABLE {name} (id int PRIMARY KEY, amount int)", f"INSERT INTO {name} VALUES (1, 0)")
        described = connector_input("rows", "source", "cdc", table=name, primary_key="id", **config)
        input = make_input(described, name=f"copy-{next(numbers)}")

        def catch_up():
            notes = input.sync().warnings
            assert input.rows() == pg.run(f"SELECT * FROM {name} ORDER BY id")
            return " ".join(notes)

        input.catch_up, input.watch = catch_up, lambda: watch_input(input.table, input.input)
        return input

    return table


def slots(pg):
    found = "SELECT slot_name, confirmed_flush_lsn::text FROM pg_replication_slots WHERE database = current_database()"
    return {name: parse_lsn(lsn) for name, lsn in pg.run(found)}


def published(pg):
    return [name for (name,) in pg.run("SELECT tablename FROM pg_publication_tables ORDER BY 1")]


def end_of_log(pg):
    return parse_lsn(pg.run("SELECT pg_current_wal_flush_lsn()::text")[0][0])


def test_an_input_that_does_not_run_loses_nothing_and_holds_back_nobody(pg, table, settings, monkeypatch):
    monkeypatch.setattr(feed, "ROUND_MESSAGES", 5)
    monkeypatch.setattr(pgoutput, "CHUNK_BYTES", 30)
    busy, paused = table("busy"), table("paused")
    assert busy.catch_up() == paused.catch_up() == ""
    for id in (2, 3, 4):
        pg.run(f"INSERT INTO paused VALUES ({id}); UPDATE busy SET amount = {id}; UPDATE paused SET amount = {id}")
    written = end_of_log(pg)
    assert busy.catch_up() == ""
    [confirmed] = slots(pg).values()
    assert confirmed >= written
    assert {each.capture.state for each in KeptChanges.objects.all()} == {paused.state}
    assert paused.catch_up() == ""

    settings.CDC_KEPT_BYTES = 500
    pg.run("INSERT INTO paused SELECT generate_series(5, 99)", "DELETE FROM paused WHERE id = 1")
    pg.run("INSERT INTO busy VALUES (2)")
    assert busy.catch_up() == ""
    assert not KeptChanges.objects.exists()
    assert "AKILI_CDC_KEPT_MB" in paused.catch_up()


@SLOW
def test_a_table_that_joins_amid_writes_gets_each_change_once(pg, table, monkeypatch):
    """Moving every key is a change that would show if it were missed, or applied to a copy that has it."""
    table("first").sync()
    late, real = table("late"), feed.ChangeFeed.wait_for_writers
    pg.run("ALTER TABLE late ALTER amount TYPE text", "ALTER TABLE late ALTER amount SET STORAGE EXTERNAL")
    pg.run("UPDATE late SET amount = repeat('x', 9000)")  # a value that the log leaves out of later changes
    move = "UPDATE late SET id = id + 1"

    with pg.connect() as other:

        def write_around(self, *arguments):
            if other.info.transaction_status:
                threading.Timer(0.1, other.execute, ["COMMIT"]).start()
            real(self, *arguments)
            pg.run(move)
            waits.append(self)
            if len(waits) == 2:
                other.execute(f"BEGIN; {move}")  # open while the snapshot is taken

        waits = []
        other.execute(f"BEGIN; {move}")  # open while the table is published
        monkeypatch.setattr(feed.ChangeFeed, "wait_for_writers", write_around)
        late.sync()
        assert late.rows()[0][0] == 4
        other.execute("COMMIT")
    pg.run(move)
    assert late.catch_up() == ""
    assert len(slots(pg)) == 1


@SLOW
def test_a_writer_that_stays_open_delays_only_its_own_tables_first_copy(pg, table, monkeypatch):
    monkeypatch.setattr(feed, "WRITERS_WAIT_SECONDS", 0.1)
    table("first").sync()
    held, free = table("held"), table("free")
    with pg.connect() as other, other.transaction():
        other.execute("INSERT INTO held VALUES (2)")
        with pytest.raises(InputUnavailable, match="open transactions that write to it"):
            held.sync()
        free.catch_up()
    held.catch_up()


@pytest.mark.parametrize(
    ("xid", "lsn", "seen"), [(2**32 - 9, 5, True), (2**32 - 1, 5, False), (1, 5, True), (4, 5, False), (1, 16, False)]
)
def test_a_snapshot_is_read_across_the_wraparound_of_transaction_ids(xid, lsn, seen):
    snapshot = f"{2**32 - 1}:{2**32 + 4}:{2**32 - 1},{2**32 + 3}"
    assert cdc.is_in_snapshot(pgoutput.Begin(lsn, xid), snapshot, "0/10") is seen


@SLOW
def test_what_happens_to_one_table_or_input_leaves_the_others_alone(pg, table, developer):
    steady, twin, other = table("steady"), table("steady", create=False), table("other")
    for each in (steady, twin, other):
        each.sync()
    for change in ("TRUNCATE other; INSERT INTO other VALUES (7, 7)", "ALTER TABLE other ADD COLUMN tip int"):
        pg.run(change, "UPDATE steady SET amount = amount + 1", "UPDATE other SET amount = 5")
        assert "copied again" in other.catch_up()
        actions.reset_input(twin.table, "rows", actor=developer)
        twin.catch_up()
        assert steady.catch_up() == ""

    for each in (twin, other):
        each.redeploy(connector_input("rows", "source", "full_refresh", table="other"), name=each.table.product.name)
    pg.run("UPDATE other SET amount = 6", "UPDATE steady SET amount = 9")
    steady.watch()
    release_unused()
    steady.watch()
    assert (published(pg), Capture.objects.count(), KeptChanges.objects.count()) == (["steady"], 1, 1)
    assert steady.catch_up() == ""


@SLOW
def test_a_log_that_the_server_cannot_decode_is_given_up_and_every_table_is_copied(pg, table):
    inputs = [table("first"), table("second")]
    for each in inputs:
        each.sync()
    [name] = slots(pg)
    pg.run(f"DROP PUBLICATION {name}", "UPDATE second SET amount = 1", f"CREATE PUBLICATION {name}")
    assert ["cannot be read" in each.catch_up() for each in inputs] == [True, True]
    pg.run("UPDATE first SET amount = 2")
    assert inputs[0].catch_up() == ""


@SLOW
def test_a_partition_of_a_followed_table_is_refused_and_not_left_without_changes(pg, table):
    pg.run("CREATE TABLE whole (id int PRIMARY KEY, amount int) PARTITION BY RANGE (id)")
    pg.run("CREATE TABLE part PARTITION OF whole DEFAULT", "INSERT INTO whole VALUES (1, 0)")
    part = table("part", create=False)
    part.sync()
    with pytest.raises(InputRejected, match="follows part, and one slot cannot"):
        table("whole", create=False).sync()
    pg.run("UPDATE whole SET amount = 1")
    assert part.catch_up() == ""


@SLOW
@pytest.mark.parametrize("when", ["erased", "erased while they are read", "expired"])
def test_kept_changes_can_be_erased_and_the_table_is_then_copied(pg, table, developer, monkeypatch, when):
    people, real = table("people"), StoredChanges.kept
    people.sync()
    pg.run("INSERT INTO people VALUES (2, 2)")
    people.watch()
    assert "Changes waiting" in signed_in(developer).get("/products/sales/copy-0/inputs").text
    if when == "erased":
        drop_kept_changes(people.state)
    elif when == "expired":
        cleanup._erase_copied_values(people.state, timezone.now() + timedelta(seconds=1))
    else:
        monkeypatch.setattr(StoredChanges, "kept", lambda *given: drop_kept_changes(people.state) or real(*given))
    assert KeptChanges.objects.exists() == (when == "erased while they are read")
    assert "copied again" in people.catch_up()


@SLOW
def test_rows_that_a_policy_hides_are_never_kept(pg, reader, table):
    people = table("people", row_security="accept")
    pg.run("ALTER TABLE people ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    pg.run("CREATE POLICY low ON people USING (id < 5) WITH CHECK (true)")
    people.sync()
    pg.run("INSERT INTO people VALUES (2), (7)")
    people.watch()
    assert (KeptChanges.objects.exists(), bool(people.state.announced_at)) == (False, True)
    assert "row-level security" in people.catch_up()


@pytest.mark.parametrize(
    "dies_in", [None, *(pytest.param(each, marks=SLOW) for each in ("want", "take_over", "is_turn_to_poll"))]
)
def test_the_slots_of_0_1_0_are_taken_over_with_their_unread_changes_and_then_dropped(pg, table, crash, dies_in):
    inputs = {name: table(name) for name in ("first", "paused", *["altered"] * bool(dies_in))}
    for input in inputs.values():
        input.sync()
    shared = SharedSlot.objects.get().name
    pg.run(f"SELECT pg_drop_replication_slot('{shared}')", f"DROP PUBLICATION {shared}")
    SharedSlot.objects.all().delete()
    Capture.objects.update(token="", table_oid=None)
    for name, input in inputs.items():
        own = input.state.source_name
        pg.run(f"CREATE PUBLICATION {own} FOR TABLE ONLY {name} WITH (publish_via_partition_root = true)")
        [(lsn,)] = pg.run(f"SELECT lsn::text FROM pg_create_logical_replication_slot('{own}', 'pgoutput')")
        [(storage,)] = pg.run(f"SELECT oid || ' ' || relfilenode FROM pg_class WHERE relname = '{name}'")
        input.state.save_fields(position={"lsn": lsn, "shape": ["id integer 1", "amount integer 2", storage]})

    def write():
        pg.run("; ".join(f"INSERT INTO {name} SELECT max(id) + 1 FROM {name}" for name in inputs))

    write()
    assert inputs["first"].catch_up() == ""
    write()
    if dies_in:
        with crash(StoredChanges, dies_in):
            inputs["paused"].watch()
        pg.run("ALTER TABLE altered ADD COLUMN tip int")
        assert "moved to the connection's" in inputs["altered"].catch_up()
        write()
    inputs["paused"].watch()
    write()
    assert list(slots(pg)) == [SharedSlot.objects.get().name] == [inputs["first"].state.source_name]
    assert published(pg) == sorted(inputs)
    assert [input.catch_up() for input in inputs.values()] == [""] * len(inputs)
