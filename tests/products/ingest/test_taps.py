"""Singer taps, by one of the tests' own. test_contract.py holds it to the rules of every source."""

import json
import socket
from base64 import b64encode
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
import time_machine

from engine.sources.connectors import SOURCES
from engine.sources.errors import InputRejected, InputUnavailable
from engine.sources.redaction import redact
from products.connections.actions import try_connection, update_connection
from products.connections.forms import ConnectionForm
from products.connections.queries import get_connection
from products.ingest import browsing
from tenants.errors import Invalid
from tests.products.ingest import tap_shop
from tests.products.ingest.tap_shop import TOKEN, IncrementalTapStream, TapStream
from tests.support.command import akili


def test_settings_make_the_form_and_reach_a_tap_that_can_touch_nothing_of_the_portals(
    request, admin, developer, tmp_path, monkeypatch
):
    shop, kind = TapStream(request), SOURCES.load("tap-own")
    fields = ConnectionForm(None, kind=kind).fields
    assert {name[7:]: type(field.widget).__name__ for name, field in fields.items() if "config." in name} == {
        "url": "TextInput",
        "page_size": "NumberInput",
        "tap_tables": "TextInput",
        **dict.fromkeys(("api_token", "pin", "headers"), "PasswordInput"),
        **dict.fromkeys(("archived", "region"), "Select"),
    }
    source = get_connection("source")
    for config, complaint in [
        ({"headers": "[1]"}, "headers: Write it as a JSON object"),
        ({"region": "mars"}, "region"),
        ({"region": "eu"}, "Enter the api_token again, since region has changed"),
        ({"headers": {"Host": "elsewhere"}}, "Enter the api_token again, since headers has changed"),
    ]:
        with pytest.raises(Invalid, match=complaint):
            update_connection(source, config=config, actor=admin)
    more = {"api_token": TOKEN, "headers": {"X-Team": "data"}, "archived": False}
    update_connection(source, config=more | {"tap_tables": '["a"]'}, actor=admin)
    assert source.unseal().keys() == {"api_token", "headers"}

    (secret_file := tmp_path / "environment").write_text("AKILI_SECRET_KEY=1")
    monkeypatch.setenv("AKILI_SECRET_KEY", "1")
    shop.told = {"look_at": str(secret_file), "columns": {}}
    assert [(each.name, each.key) for each in browsing.list_tables(source, actor=admin)] == [
        ("orders", ("id",)),
        ("refunds", ("id",)),
    ]
    [seen] = browsing.sample_table(source, "refunds", actor=developer).to_pylist()
    assert json.loads(seen["config"]) == more | {"url": shop.server.url, "page_size": 50, "tables": ["a"]}
    assert seen["variables"] == "[]"
    assert [action for action, refused in json.loads(seen["refused"]).items() if not refused] == ["own folder"]


def test_state_is_committed_with_the_rows_and_a_tap_that_fails_commits_neither(follow):
    shop, orders = follow(IncrementalTapStream)
    before = orders.input.state.position, orders.rows()
    shop.put(1, 4)
    shop.crash()
    with pytest.raises(InputUnavailable, match=r"(?s)tap-own failed, with exit code 1.*no more pages") as failure:
        orders.sync()
    assert not any(secret in str(failure.value) for secret in (TOKEN, "runtime-token"))
    assert (orders.input.state.position, orders.rows()) == before
    shop.recover()
    assert orders.sync().rows == 3  # the two changes, and the row at the bookmark
    assert orders.rows() == shop.truth()


@pytest.mark.parametrize(
    "spelling",
    [
        "s3cr3t/ä b",
        "s3cr3t%2F%C3%A4+b",
        "s3cr3t/\\u00e4 b",
        *(b64encode(f"{user}:s3cr3t/ä b".encode()).decode()[4:] for user in ("bob", "anna", "clara")),
        "second-line",
        "p@ssword",
        "Authorization: Bearer abcdefghijklmnop",
        '{"access_token": "abcdefghijklmnop"}',
        "/oauth?refresh_token=abcdefghijklmnop&x=1",
    ],
)
def test_a_log_shows_no_spelling_of_a_secret(spelling):
    shown = redact(f"Failed: {spelling}", ["s3cr3t/ä b", "first-line\nsecond-line", "postgres://u:p%40ssword@db/x"])
    assert shown.startswith("Failed: ")
    assert "[secret]" in shown
    assert not any(part in shown for part in (spelling, "abcdefgh"))


@pytest.mark.slow
def test_values_keep_their_digits_and_the_schemas_types(request, make_input):
    shop = TapStream(request)
    formats = {"at": "date-time", "day": "date", "price": "singer.decimal", "code": None, "never": "date"}
    columns = {name: {"type": ["string", "null"], "format": each} for name, each in formats.items()}
    columns |= {"id": {"type": "integer"}, "sum": {"type": "number"}, "ratio": {"type": "number"}}
    record = (
        '{"id": 9007199254740993, "sum": 12345678901234567.89, "ratio": NaN, "price": "0.10", "code": "2020-01-01", '
        '"at": "2026-03-01T12:00:00.123456+02:00", "day": "2026-03-01", "tags": {"a": [1.10]}}'
    )
    shop.told = {"columns": columns, "also": f'{{"type": "RECORD", "stream": "orders", "record": {record}}}'}
    orders = make_input(shop.described)
    orders.sync()
    [row] = orders.stored().to_pylist()
    assert str(row.pop("ratio")) == "nan"
    assert row == {
        "id": 9007199254740993,
        "sum": Decimal("12345678901234567.89"),
        "price": Decimal("0.10"),
        "at": datetime(2026, 3, 1, 10, 0, 0, 123456, UTC),
        "day": date(2026, 3, 1),
        "code": "2020-01-01",
        "never": None,
        "tags": '{"a":[1.10]}',
    }


@pytest.mark.slow
def test_a_reconcile_finds_late_and_deleted_rows_and_keeps_the_later_of_two(request, follow):
    shop, orders = follow(IncrementalTapStream)
    shop.put(9, version=0)
    del shop.orders[1]
    twice = {"type": "RECORD", "stream": "orders", "record": shop.record(2) | {"amount": 7}}
    shop.told = {"also": json.dumps(twice)}
    with time_machine.travel(datetime.now(UTC) + timedelta(days=2)):
        orders.configure(deletes=None)
        with pytest.raises(InputRejected, match="1 stored row is gone"):
            orders.sync()
        orders.configure(deletes="keep")
        orders.sync()
        assert [row["id"] for row in orders.rows()] == [1, 2, 3, 9]
        orders.configure(deletes="apply")
        orders.sync()
    shop.orders[2]["amount"] = 7
    assert orders.rows() == shop.truth()


@pytest.mark.slow
def test_a_tap_is_held_to_its_limits_and_to_the_protocol(follow, monkeypatch):
    shop, orders = follow(TapStream)
    monkeypatch.setenv("AKILI_SOURCE_MEMORY_MB", "100")
    for told, complaint in [
        ({"fault": "grow"}, "more than 100 MiB"),
        ({"also": f"Signed in with {TOKEN}\n"}, r"not a Singer message: 'Signed in with \[secret]'"),
        ({"also": '{"type": "BATCH", "stream": "orders"}'}, "BATCH"),
        ({"also": '{"type": "RECORD", "stream": "orders", "record": 3}'}, "not an object"),
    ]:
        shop.told = told
        with pytest.raises(InputRejected, match=complaint):
            orders.sync()
    shop.told = {"fault": "hang"}
    monkeypatch.setenv("AKILI_SOURCE_TIMEOUT_SECONDS", "2")
    with pytest.raises(InputUnavailable, match="longer than 2 s"):
        orders.sync()
    assert orders.rows() == shop.truth()


@pytest.mark.slow
def test_a_refused_address_gets_no_packet(request, admin, settings):
    TapStream(request)
    with socket.create_server(("127.0.0.1", 0)) as server:
        config = {"url": f"http://localhost:{server.getsockname()[1]}", "api_token": TOKEN}
        source = update_connection(get_connection("source"), config=config, actor=admin)
        settings.ALLOW_PRIVATE_ADDRESSES = False
        assert "tap-own was stopped" in try_connection(source, actor=admin).health_message
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.slow
def test_an_operator_adds_changes_and_removes_a_tap(tmp_path, monkeypatch):
    monkeypatch.setenv("AKILI_HOME", str(tmp_path / "home"))
    tap_shop.install_from(tmp_path, monkeypatch)
    tap_shop.write_wheel(tmp_path)
    tap_shop.write_wheel(tmp_path, "2.0", code="import not_there")
    older = "def main():\n import sys\n sys.exit('--help' not in sys.argv and \"missing required keys: ['api_key']\")"
    tap_shop.write_wheel(tmp_path, "3.0", code=older)
    tap_shop.write_wheel(tmp_path, package="other")

    def tap(*arguments):
        result = akili("tap", *arguments)
        return result.out + result.err

    assert "secret settings: url, api_token, pin, headers." in tap("add", "tap-own==1.0", "--secret", "url")
    for arguments, complaint in {
        "tap-own": "one version",
        "tap-own>=1": "one version",
        "tap-own==9": "could not be installed",
        "tap-own==2.0": "No module named 'not_there'",
        "tap-own==1.0 --secret nothing": "no setting nothing",
        "other==1.0": "akili tap remove tap-own",
    }.items():
        assert complaint in tap("add", *arguments.split())
    assert [each["version"] for each in json.loads(tap("list", "--json"))] == ["1.0"]
    assert "secret settings: api_key." in tap("add", "tap-own==3.0")
    assert "No tap is called" in tap("remove", "..")
    assert "Removed" in tap("remove", "tap-own")
    assert list((tmp_path / "home/taps").iterdir()) == []
