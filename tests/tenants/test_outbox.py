import pytest
from django.db import transaction

from tenants import outbox
from tenants.models import Delivery
from tenants.outbox import record_event
from tenants.scoping import current_tenant


@pytest.fixture
def heard(monkeypatch):
    heard = []
    listener = outbox.Consumer(("team.*",), lambda event: heard.append((current_tenant(), event.payload)))
    monkeypatch.setattr(outbox, "CONSUMERS", {"listener": listener})
    return heard


def test_a_consumer_hears_of_a_committed_change_in_its_tenant(heard, team, work):
    record_event("team.renamed", subject=team, team="ops")
    work()
    assert heard == [(team.tenant, {"team": "ops"})]
    assert not Delivery.objects.exists()


def test_nobody_hears_of_a_change_that_was_rolled_back(heard, team, work):
    with transaction.atomic():
        record_event("team.renamed", subject=team)
        transaction.set_rollback(True)
    work()
    assert heard == []


def test_an_event_is_delivered_before_those_that_it_causes_at_once(heard, team, work):
    def follow(event):
        record_event("team.told", subject=team, step="effect")

    outbox.CONSUMERS["follower"] = outbox.Consumer(("team.renamed",), follow, at_once=True)
    record_event("team.renamed", subject=team, step="cause")
    work()
    assert [payload["step"] for _, payload in heard] == ["cause", "effect"]
