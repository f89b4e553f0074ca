"""A step that is done twice is still told once. A worker's death is an exception that nothing catches."""

from datetime import timedelta
from unittest.mock import patch

import pytest

from products.runs.scheduling.claims import claim_next
from products.runs.working import publishing
from products.runs.working.execution import execute
from tests.support.web import Api

GOOD, BAD = "id,amount\n1,5\n", "id,amount\n1,900\n"
PAST_THE_LEASE = timedelta(seconds=31)


class Died(BaseException):
    pass


def alerts(member):
    return [each["title"] for each in Api(member).data("/notifications")]


def test_two_workers_given_one_failing_run_raise_one_alert(clock, mesh, orders, developer):
    orders.upload(BAD, work=False)
    stalled = claim_next()
    clock.shift(PAST_THE_LEASE)
    mesh.sweep()
    execute(stalled)
    mesh.work()
    assert orders.statuses() == ["check_failed"]
    assert alerts(developer) == ["orders failed its sane check"]


def test_a_crash_just_after_the_commit_tells_of_the_recovery_once(clock, mesh, orders, developer):
    orders.upload(BAD)
    with patch.object(publishing, "_record_publish", side_effect=Died), pytest.raises(Died):
        orders.upload(GOOD)
    assert len(alerts(developer)) == 1
    clock.shift(PAST_THE_LEASE)
    mesh.sweep()
    assert orders.statuses() == ["check_failed", "succeeded"]
    assert alerts(developer) == ["Resolved: orders failed its sane check", "orders failed its sane check"]
