import io
import itertools
from contextlib import contextmanager

import pytest

from engine import duck, parquet
from products.ingest import actions, queries
from products.ingest.models import InputState
from products.registry.lake import input_table
from tests.support.products import plant, product


class Input:
    """A product's one connector input, ingested as a run would, but with nothing run on it."""

    runs = itertools.count(1)

    def __init__(self, described, actor, scratch, **fields):
        self.actor, self.scratch, self.versions = actor, scratch, itertools.count()
        self.redeploy(described, **fields)

    def redeploy(self, described, **fields):
        manual = {"schedule": {"type": "manual"}}
        files = product(inputs=[described], compute=manual, version=f"1.0.{next(self.versions)}", **fields)
        self.table = plant(files, actor=self.actor)
        self.input = self.table.definition.inputs[0]

    @property
    def state(self):
        return InputState.objects.get(table=self.table)

    def send(self, text):
        return actions.store_upload(self.table, self.input.id, io.BytesIO(text.encode()), actor=self.actor)

    def upload(self, text):
        self.send(text)
        return self.sync()

    def sync(self, run_id=None, **options):
        run_id = run_id or next(self.runs)
        return actions.ingest(self.table, self.input, run_id=run_id, scratch=self.scratch, **options)

    def stored(self):
        snapshot = queries.stored(self.table, self.input.id)
        rows = input_table(self.table, self.input.id).rows(snapshot.id, scratch=self.scratch)
        with duck.connect() as connection:
            return connection.sql(f"{parquet.select(rows)} ORDER BY 1").to_arrow_table()

    def rows(self):
        return [tuple(row.values()) for row in self.stored().to_pylist()]


@pytest.fixture
def make_input(developer, tmp_path):
    return lambda described, **fields: Input(described, developer, tmp_path, **fields)


class Crash(BaseException):
    """Stands for the death of a worker: no `except Exception` sees it."""


@pytest.fixture
def crash(monkeypatch):
    """`with crash(owner, "method", call=2)`: the block dies at that call."""

    @contextmanager
    def crash(owner, name, call=1):
        real, calls = getattr(owner, name), itertools.count(1)

        def dying(*args, **kwargs):
            if next(calls) == call:
                raise Crash
            return real(*args, **kwargs)

        with monkeypatch.context() as patch, pytest.raises(Crash):  # noqa: PT012
            patch.setattr(owner, name, dying)
            yield

    return crash
