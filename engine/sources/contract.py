"""Tests that every source must pass. Subclass `SourceContract` in a pytest module."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from engine.addresses import AddressGuard, AddressRefused
from engine.manifests.models.inputs import parse_connector_input
from engine.sources.connectors import SOURCES, Connector
from engine.sources.errors import SourceError
from engine.sources.loads import DELETED, FetchRequest

E = TypeVar("E", bound=Exception)

_ALLOWING = AddressGuard(allow_private=True)
_REFUSING = AddressGuard()


@dataclass(frozen=True)
class SourceCase:
    """A server that the test has started on a private address, and what an input should read from it."""

    connector_type: str
    config: dict[str, object]
    strategy: str
    ingestion_config: dict[str, object]
    rows: list[dict[str, object]]  # two or more, in any order
    input_id: str = "rows"  # which is also the table's name, unless `table` gives one
    checks_secrets: bool = True  # false for a stand-in that lets anyone in

    def connector(self, **changes: object) -> Connector:
        return SOURCES.load(self.connector_type).model_validate(self.config | changes)

    def fetch(self, scratch: Path) -> FetchRequest:
        described = {"id": self.input_id, "type": "connector", "connector_ref": "source"}
        reading = {"ingestion_strategy": self.strategy, "ingestion_config": self.ingestion_config}
        input = parse_connector_input(described | reading)
        return FetchRequest(input, "akili_contract", datetime.now(UTC), scratch, pa.schema([]))


class SourceContract:
    """The subclass provides a fixture called `case`, which returns a `SourceCase`."""

    def test_its_settings_survive_being_stored(self, case: SourceCase) -> None:
        connector = case.connector()
        stored = connector.model_dump(mode="json", exclude=set(connector.secret_fields()))
        assert connector.model_validate(stored | connector.secrets) == connector, "The settings changed."

    def test_it_accepts_the_input(self, case: SourceCase, tmp_path: Path) -> None:
        connector = case.connector()
        assert case.strategy in connector.strategies, f"It does not declare {case.strategy}."
        problems = connector.check_input(case.fetch(tmp_path).input)
        assert not problems, problems

    def test_it_describes_the_server_without_its_secrets(self, case: SourceCase) -> None:
        connector = case.connector()
        description = connector.test(_ALLOWING)
        assert description, "test() must return a sentence."
        said = f"{description} {connector.inspect(_ALLOWING)}"
        assert not any(secret in said for secret in connector.secrets.values()), "It shows a secret."

    def test_it_reads_every_row_and_the_same_again_after_a_crash(self, case: SourceCase, tmp_path: Path) -> None:
        for _ in range(2):
            rows = _read(case.connector(), case.fetch(tmp_path), _ALLOWING)
            assert _in_order(rows) == _in_order(case.rows), rows

    def test_a_sample_keeps_to_its_limit(self, case: SourceCase, tmp_path: Path) -> None:
        rows = case.connector().sample(case.fetch(tmp_path), _ALLOWING, 1).to_pylist()
        assert len(rows) == 1, rows
        assert _with_values(rows[0]) in map(_with_values, case.rows), rows

    def test_it_reaches_no_address_that_the_guard_refuses(self, case: SourceCase, tmp_path: Path) -> None:
        connector, fetch = case.connector(), case.fetch(tmp_path)
        _expect(AddressRefused, lambda: connector.test(_REFUSING))
        _expect(AddressRefused, lambda: connector.sample(fetch, _REFUSING, 1))
        _expect(AddressRefused, lambda: _read(connector, fetch, _REFUSING))
        if connector.browsable:
            _expect(AddressRefused, lambda: connector.tables(_REFUSING))

    def test_wrong_secrets_are_a_source_error(self, case: SourceCase, tmp_path: Path) -> None:
        if case.checks_secrets and (wrong := dict.fromkeys(case.connector().secrets, "not-the-secret")):
            connector = case.connector(**wrong)
            error = _expect(SourceError, lambda: connector.test(_ALLOWING))
            if "sign_in" in connector.test_steps:
                assert error.step == "sign_in", f"The test stops at {error.step}, and not at sign_in."
            _expect(SourceError, lambda: _read(connector, case.fetch(tmp_path), _ALLOWING))


def _read(connector: Connector, fetch: FetchRequest, guard: AddressGuard) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for load in connector.loads(fetch, guard):
        if load.rows is not None:
            live = [row for row in load.rows.read_all().to_pylist() if not row.pop(DELETED, False)]
            rows = ([] if load.mode == "replace" else rows) + live
        json.dumps(load.position)  # the portal stores it as JSON
    return rows


def _with_values(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if value is not None}


def _in_order(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(rows, key=lambda row: repr(sorted(row.items())))


def _expect(error: type[E], call: Callable[[], object]) -> E:
    try:
        call()
    except error as raised:
        return raised
    raise AssertionError(f"{error.__name__} was not raised.")
