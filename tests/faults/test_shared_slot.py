"""Thirty tables follow one database through one replication slot, while their readers are killed."""

import itertools
import threading
from contextlib import contextmanager
from random import Random

import psycopg
import pytest

from tests.faults import injectors
from tests.faults.breakpoints import INGEST, LAKE_COMMIT, Breakpoint
from tests.faults.trials import wait_for_recovery
from tests.support.products import connector_input, product
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

TABLES = [f"t{number:02}" for number in range(30)]
EVERY_ROW = " UNION ALL ".join(f"SELECT '{name}' AS name, id, amount FROM {name}" for name in TABLES)
KEEPING = "INSERT INTO ingest_keptchanges"

JOINING = Breakpoint("a table has joined, and is not copied", (INGEST, "UPDATE ingest_capture SET token.*since", "."))
HALF_KEPT = Breakpoint("changes are being kept", (KEEPING, "UPDATE ingest_sharedslot"))
KEPT = Breakpoint("changes are kept, and the slot has not moved", (KEEPING, "^committed$"))
LOADING = Breakpoint("changes are in the lake, and not committed", (INGEST, "FROM ingest_keptchanges", LAKE_COMMIT))
LOADED = Breakpoint("changes are loaded, and still kept", (INGEST, LAKE_COMMIT, "DELETE FROM ingest_keptchanges"))
FAULTS = [
    *((injectors.KILL_PROCESS, point) for point in (HALF_KEPT, KEPT, LOADING, LOADED)),
    (injectors.KILL_WORKER, KEPT),
    (injectors.FREEZE, LOADING),
    (injectors.KILL_POSTGRES, HALF_KEPT),
    (injectors.KILL_EVERYTHING, KEPT),
]


@contextmanager
def writing(url):
    """Transactions that each insert, update, move and delete rows in two tables."""
    dice, numbers, done = Random(0), itertools.count(2), threading.Event()

    def write():
        with psycopg.connect(url, autocommit=True) as source:
            while not done.wait(0.2):
                with source.transaction(force_rollback=dice.random() < 0.1):
                    for name in dice.sample(TABLES, 2):
                        new, moved = next(numbers), next(numbers)
                        source.execute(f"""
                            UPDATE {name} SET id = {moved}, amount = amount + 1 WHERE id = (SELECT min(id) FROM {name});
                            DELETE FROM {name} WHERE id % 7 = {new % 7};
                            INSERT INTO {name} VALUES ({new}, 0)
                        """)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        done.set()
        writer.join()


def follower(name):
    retry = {"max_attempts": 100, "backoff": "fixed", "initial_delay": "0s"}
    reads = connector_input("rows", "shop", "cdc", table=name, primary_key="id")
    return product(name, inputs=[reads], compute={"retry": retry, "schedule": {"min_interval": "0s"}})


def test_thirty_tables_end_equal_to_their_source_and_none_is_copied_twice(harness):
    api = harness.api

    def strike(fault, point, work=lambda: None):
        with harness.breakpoints.set_at(point):
            work()
            fault.inject(harness, harness.breakpoints.wait_for_process())

    with psycopg.connect(harness.source_url, autocommit=True) as source:
        for name in TABLES:
            source.execute(f"CREATE TABLE {name} (id int PRIMARY KEY, amount int); INSERT INTO {name} VALUES (1, 0)")
        published = "SELECT 1 FROM registry_table WHERE row_count IS NOT NULL"
        before = len(harness.sql(published))
        with writing(harness.source_url):
            strike(injectors.KILL_PROCESS, JOINING, lambda: harness.workload.deploy_new(map(follower, TABLES)))
            wait_until(lambda: len(harness.sql(published)) == before + len(TABLES), timeout=400)
            api.post(f"/products/{TABLES[0]}/pause", json={})
            [(settled,)] = harness.sql("SELECT max(id) FROM ingest_batch")
            for fault, point in FAULTS:
                strike(fault, point)
            source.execute(f"INSERT INTO {TABLES[0]} VALUES (0, 0)")

        [(end,)] = source.execute("SELECT pg_current_wal_flush_lsn()::text")
        slots = "SELECT confirmed_flush_lsn >= %s::pg_lsn FROM pg_replication_slots WHERE database = current_database()"
        wait_until(lambda: source.execute(slots, [end]).fetchall() == [(True,)])  # one slot, past the paused table
        api.post(f"/products/{TABLES[0]}/resume", json={})
        truth = sorted(source.execute(EVERY_ROW))

    wait_for_recovery(harness)  # which also opens the connection that a kill has ended
    wait_until(lambda: not harness.sql("SELECT 1 FROM ingest_keptchanges"), timeout=400)
    assert wait_for_recovery(harness) == []
    [found] = api.post("/query", json={"sql": f"SELECT list([name, id::text, amount::text]) AS all FROM ({EVERY_ROW})"})
    assert sorted((name, int(id), int(amount)) for name, id, amount in found["all"]) == truth
    assert harness.sql(f"SELECT notes FROM ingest_batch WHERE id > {settled} AND notes::text LIKE '%copied%'") == []
