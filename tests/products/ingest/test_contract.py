"""The contract that every source passes: complete reads, changed columns, secrets, addresses, and positions.

A source joins by a `Shop`: see shops.py.
"""

import random

import pytest

from engine.sources.connectors import SOURCES
from engine.sources.contract import SourceCase, SourceContract
from engine.sources.errors import InputRejected, InputUnavailable
from products.connections.actions import try_connection
from products.connections.queries import get_connection
from products.ingest.models import Batch
from products.ingest.writer import InputWriter
from tenants.models import AuditEntry, Event
from tests.products.ingest import shops
from tests.products.ingest.scenarios import RandomScenario, run_scenario

EVERY = shops.every_shop()
PULLED = [kind for kind in EVERY if kind.is_pulled]


def cases(kinds, *, quick):
    return [pytest.param(kind, marks=() if kind in quick else pytest.mark.slow) for kind in kinds]


def test_every_installed_source_has_a_shop():
    assert set(SOURCES.names()) <= {name for kind in EVERY for name in kind.connector_types}


class TestWhatIsAskedOfAPlugIn(SourceContract):
    # A change log is read through the portal, which keeps its changes.
    @pytest.fixture(params=cases([kind for kind in PULLED if kind is not shops.Log], quick=[shops.Table]))
    def case(self, request):
        shop = request.param(request)
        shop.put(1, 2, 3)
        shop.offer(None)
        source, described = get_connection("source"), shop.described
        return SourceCase(
            source.connector_type,
            source.config | source.unseal(),
            described["ingestion_strategy"],
            described["ingestion_config"],
            rows=list(map(shop.record, shop.orders)),
            input_id=described["id"],
            checks_secrets=shop.checks_secrets,
        )


@pytest.mark.parametrize(
    ("kind", "seed", "steps"),
    [
        *((kind, 0, 3) for kind in shops.STRATEGIES),
        *(pytest.param(kind, seed, 12, marks=pytest.mark.slow) for kind in EVERY for seed in range(1, 5)),
    ],
)
def test_a_green_run_equals_its_source_and_a_stopped_one_changes_nothing(
    request, make_input, developer, kind, seed, steps
):
    orders = shops.Followed(kind(request), make_input)
    run_scenario(RandomScenario(orders, random.Random(f"{kind.__name__} {seed}"), developer), steps)


@pytest.mark.parametrize("kind", cases(EVERY, quick=shops.STRATEGIES))
def test_one_rule_notices_changed_columns_in_every_strategy(follow, kind):
    shop, orders = follow(kind)
    shop.add("tip")
    shop.put(4)
    assert "Column tip is new." in orders.sync().warnings

    renamed = {}
    for column, name in {"amount": "amount_eur", "id": "order_id", "version": "row_version"}.items():
        before = orders.rows()
        shop.rename(column, name)
        shop.put(1, len(shop.orders) + 1)
        if column != "version" or "cursor_field" in shop.described["ingestion_config"]:
            with pytest.raises(InputRejected, match=rf"likely.*renamed_columns: {{{name}: {column}}}"):
                orders.sync()
            assert orders.rows() == before
            renamed[name] = column
            orders.configure(renamed_columns=renamed)
        orders.sync()
        assert orders.rows() == shop.truth()
    shop.put(2)
    shop.delete(3)
    assert not any("again" in note for note in orders.sync().warnings)  # it goes on from its position
    assert orders.rows() == shop.truth()


@pytest.mark.parametrize("kind", cases(PULLED, quick=[]))
def test_the_position_is_committed_with_the_rows_wherever_a_worker_dies(follow, crash, kind):
    shop, orders = follow(kind)
    for id, dies_in in enumerate(["_commit", "_save_commit"], start=4):
        position, rows = orders.input.state.position, orders.rows()
        shop.put(1, id)
        with crash(InputWriter, dies_in):
            orders.sync()
        assert (orders.input.state.position, orders.rows()) == (position, rows)
        orders.sync()
        assert orders.rows() == shop.truth()


@pytest.mark.parametrize("kind", cases(PULLED, quick=[]))
def test_a_refused_address_stops_the_first_step_and_every_run_and_no_secret_is_kept_in_the_clear(
    follow, admin, settings, caplog, kind
):
    _, orders = follow(kind)
    source = try_connection(get_connection("source"), actor=admin)
    assert {step.status for step in source.steps} <= {"passed", "warning"}, source.health_message
    kept = [dict(vars(source))]

    settings.ALLOW_PRIVATE_ADDRESSES = False
    first, *rest = try_connection(source, actor=admin).steps
    assert (first.name, first.status, {step.status for step in rest}) == ("name", "failed", {"skipped"})
    assert "AKILI_ALLOW_PRIVATE_ADDRESSES" in first.fix
    with pytest.raises(InputUnavailable, match="AKILI_ALLOW_PRIVATE_ADDRESSES"):
        orders.sync()

    kept += [vars(source), caplog.text, *(list(model.objects.values()) for model in (Batch, Event, AuditEntry))]
    assert [secret for secret in source.unseal().values() if secret in str(kept)] == []
