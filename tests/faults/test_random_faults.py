"""Seeded faults, one after another on one stack."""

import os
from random import Random

import pytest

from tests.faults import blows, traps
from tests.faults.invariants import violations
from tests.faults.model import LIMIT
from tests.faults.trials import random_faults, recover, suffer, summary

SEED = int(os.environ.get("AKILI_TEST_FAULT_SEED", 1))


def test_a_few_faults_lose_nothing(rig, reader):
    """The slice that `make test` runs."""
    faults = [
        (blows.KILL_PROCESS, traps.COMMITTED),
        (blows.KILL_PROCESS, traps.DEPLOY_ENDING),
        (blows.EMPTY_REDIS, traps.REALTIME_LOADED),
        (blows.KILL_PROCESS, traps.REFUSING),
        (blows.RESTART_POSTGRES, traps.SENT),
    ]
    for blow, moment in (*faults, *random_faults(rig, Random(0), 5)):
        outcome = suffer(rig, reader, blow, moment)
        assert outcome.violations == [], outcome.story
    assert reader.answers


def test_each_invariant_notices_when_it_is_broken(rig, reader):
    def kinds():
        return {violation.partition(":")[0] for violation in violations(rig)}

    for work in (rig.users.mend, rig.users.spoil, rig.users.mend):
        work()
        assert recover(rig) == []

    [(served,)] = rig.sql("SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relname ~ '^totals_v1_'")
    rig.sql(f"UPDATE {served} SET total = total + {LIMIT}")
    reader.read("totals", "lookup")
    assert (kinds(), bool(reader.violations)) == ({"store"}, True)
    rig.sql(f"UPDATE {served} SET total = total - {LIMIT}")

    rows = rig.model.rows("payments")
    rows.append(rows[-1])
    assert kinds() == {"rows"}
    rows.pop()

    for received in (rig.calls, rig.mails):
        kept, received[:] = received[:], []
        assert kinds() == {"alert"}
        received[:] = kept

    rig.sql("UPDATE runs_run SET finished_at = NULL, due_at = '2999-01-01' WHERE id = 1")
    assert kinds() == {"stuck"}
    rig.sql("UPDATE runs_run SET finished_at = now() WHERE id = 1")
    assert recover(rig) == []


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_two_hundred_random_faults_lose_nothing(rig, reader):
    outcomes = []
    for blow, moment in random_faults(rig, Random(SEED), 200):
        outcomes.append(last := suffer(rig, reader, blow, moment))
        print(f"{len(outcomes):3} {last.seconds:4.1f} s  {last.story}")  # noqa: T201
        if last.violations:  # the model and the portal may differ from here on
            break
    print(f"\n{summary(outcomes)}\n\nSeed {SEED}. The reader got {reader.answers:,} answers meanwhile.")  # noqa: T201
    assert last.violations == [], last.story
