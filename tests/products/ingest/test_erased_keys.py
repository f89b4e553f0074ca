"""An erased key leaves the stored input of every kind of source, and no later load brings it back."""

import pytest

from products.erasure import actions
from products.erasure.tasks import advance_erasure
from products.ingest.models import DeadLetter
from tests.products.erasure.test_kills import kill_after
from tests.products.erasure.traces import traces_of
from tests.products.ingest import shops
from tests.products.ingest.topics_shop import Debezium

pytestmark = pytest.mark.slow

ID, NAME = 7654321, "Zzyzx"
KILLS = [
    "engine.lake.erasing.erase",
    "products.erasure.steps.erase_from_input",
    "products.ingest.copies.drop_kept_changes",
]


def erase(orders, actor, *, kills=()):
    key = actions.Key("id", str(ID))
    erasure = actions.request_erasure(orders.input.table.product, key, reason="Ticket 7", confirm=[], actor=actor)
    for target in kills:
        kill_after(target, erasure)
    advance_erasure(erasure.tenant_id)
    erasure.refresh_from_db()
    assert erasure.finished_at, erasure.waiting_for


@pytest.mark.parametrize("kind", shops.every_shop())
def test_the_key_leaves_and_stays_out(follow, developer, kind):
    shop, orders = follow(kind)
    for amount in (1, 2):
        shop.put(1)
        shop.put(ID, note=NAME, amount=amount)
        orders.sync()
    assert traces_of(NAME)

    erase(orders, developer, kills=KILLS if kind in shops.STRATEGIES else ())
    assert traces_of(ID, NAME) == []
    assert orders.rows() == shop.truth()[:-1]

    for others in ([4], []):
        shop.put(ID, note=NAME)
        shop.put(*others)
        orders.sync()
        assert orders.rows() == shop.truth()[:-1]
        assert traces_of(ID, NAME) == []


@pytest.mark.parametrize(
    ("kind", "theirs"),
    [
        (shops.Topic, f'{{"id": {ID}, "note": "{NAME}"'),
        (Debezium, f'{{"op": "?", "source": "shop", "after": {{"id": {ID}, "note": "{NAME}"}}}}'),
    ],
)
def test_dead_letters_with_the_key_go_and_are_not_kept_again(follow, developer, kind, theirs):
    shop, orders = follow(kind)
    another = '{"id": 1, "note": '
    for message in (theirs, another):
        shop.topic.send(message)
    orders.sync()
    erase(orders, developer)
    shop.topic.send(theirs)
    orders.sync()
    assert [letter.text for letter in DeadLetter.objects.all()] == [another]


def test_a_cursor_that_was_the_key_leaves_with_its_snapshot(follow, developer):
    shop, orders = follow(shops.Incremental)
    for id in (1, ID, ID + 1):
        shop.put(id, version=id)
        orders.sync()
    erase(orders, developer)
    assert traces_of(ID) == []
