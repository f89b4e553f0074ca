"""Real taps from PyPI, in the sandbox, against servers of our own."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from engine.sources.taps.installing import install_tap
from products.connections.actions import delete_connection, try_connection, update_connection
from products.connections.forms import ConnectionForm
from products.connections.queries import get_connection
from products.ingest import browsing
from tests.products.ingest.tap_shop import offer_for_test
from tests.support.products import connector_input

pytestmark = pytest.mark.slow


def test_tap_postgres_reads_exact_values_and_goes_on_from_its_bookmark(
    request, pg, register, admin, developer, make_input, tmp_path
):
    install_tap(tmp_path / "taps", "meltanolabs-tap-postgres==0.10.0")
    offer_for_test(request, tmp_path / "taps")
    native = get_connection("source")
    config = {name: native.config[name] for name in ("host", "port", "database")} | native.unseal()
    delete_connection(native, actor=admin)
    source = register("tap-postgres", user=native.config["username"], filter_schemas=["public"], **config)
    pg.run(
        "CREATE TABLE orders (id bigint PRIMARY KEY, total numeric(22,2), day date, at timestamptz, version int)",
        "INSERT INTO orders VALUES (1, 1, NULL, NULL, 1), "
        "(9007199254740993, 12345678901234567890.12, '2026-03-01', '2026-03-01 12:00:00.123456+02', 2)",
    )
    update_connection(source, config={"password": "outdated"}, actor=admin)
    failed = try_connection(source, actor=admin).steps[-1]
    assert (failed.name, len(failed.message.splitlines())) == ("sign_in", 2), failed.message
    update_connection(source, config={"password": config["password"]}, actor=admin)
    basic = [field.label for field in ConnectionForm(None, kind=source.kind).sections["basic"]]
    assert basic[:6] == ["Name", "Host", "Port", "User", "Password", "Database"]
    assert "lists 1 stream" in try_connection(source, actor=admin).health_message
    assert [(each.name, each.key) for each in browsing.list_tables(source, actor=admin)] == [("public-orders", ("id",))]
    assert len(browsing.sample_table(source, "public-orders", actor=developer, limit=1)) == 1

    reading = {"table": "public-orders", "cursor_field": "version", "primary_key": "id", "deletes": "apply"}
    orders = make_input(connector_input("orders", "source", "incremental", **reading))
    orders.sync()
    pg.run("INSERT INTO orders VALUES (3, 0.1, NULL, NULL, 3)")
    assert orders.sync().rows == 2
    at = datetime(2026, 3, 1, 10, 0, 0, 123456, UTC)
    assert orders.rows() == [
        (1, 1, None, None, 1),
        (3, Decimal("0.1"), None, None, 3),
        (9007199254740993, Decimal("12345678901234567890.12"), date(2026, 3, 1), at, 2),
    ]


def test_tap_rest_api_reads_every_page_and_keeps_its_unmarked_token_secret(
    request, api, register, admin, make_input, tmp_path
):
    install_tap(tmp_path / "taps", "tap-rest-api-msdk==1.4.2", also=["setuptools<80"])
    offer_for_test(request, tmp_path / "taps")

    def answer(path, query):
        page = int(query.get("page", 1))
        return {"rows": [{"id": page, "name": f"n{page}"}], "next_page": page + 1 if page < 3 else None}

    api.answer = answer
    streams = [{"name": "orders", "path": "/orders", "primary_keys": ["id"], "records_path": "$.rows[*]"}]
    signing_in = {"auth_method": "bearer_token", "bearer_token": "hush-hush"}
    source = register("tap-rest-api-msdk", api_url=api.url, streams=streams, **signing_in)
    assert "hush-hush" not in str(source.config)
    orders = make_input(connector_input("orders", "source", "full_refresh"))
    orders.sync()
    assert orders.rows() == [(1, "n1"), (2, "n2"), (3, "n3")]

    api.answer = lambda path, query: (403, {}, {"error": "hush-hush has expired"})
    message = try_connection(source, actor=admin).health_message
    assert "[secret] has expired" in message
    assert "hush-hush" not in message
