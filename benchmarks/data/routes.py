"""Timing one piece of work through a page, the API, the command and the SQL port, and counting its SQL statements."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Self

import psycopg
from django.conf import settings
from django.db import connection

from benchmarks import costs, harness
from benchmarks.data.served import Browser, Served
from engine.range_cache import RangeCache
from portal.cli.client import Client
from portal.cli.login import Login

Way = Callable[[], object]

_OPEN_WORK = """SELECT FROM runs_run WHERE finished_at IS NULL
    UNION ALL SELECT FROM deploys_deployment WHERE ended_at IS NULL AND status <> 'awaiting_approval'
    UNION ALL SELECT FROM previews_preview WHERE ended_at IS NULL
    UNION ALL SELECT FROM erasure_erasure WHERE finished_at IS NULL"""
# Without this process's waiting, which selects nothing, and PostgreSQL's own checks of foreign keys.
_STATEMENTS = r"SELECT sum(calls) FROM pg_stat_statements WHERE query !~ '^SELECT (FROM|\$\d+ FROM ONLY) '"
_SECONDS_FOR_A_ROUTE = 0.5  # past which it is not repeated


class Work:
    """`ways` do the same thing, each by its route. `before` and `check` are called around each go, and not timed."""

    def __init__(
        self, title: str, *, before: Way = lambda: None, check: Way = lambda: True, once: bool = False, **ways: Way
    ) -> None:
        self.title, self.before, self.check, self.once, self.ways = title, before, check, once, ways


@dataclass(frozen=True)
class Cost:
    seconds: float
    statements: int


@dataclass(frozen=True)
class Portal(Served):
    """A running stack, as its first admin or as the member with this address and token."""

    email: str = ""
    token: str = ""

    def start_counting(self) -> None:
        with connection.cursor() as cursor:
            cursor.execute("ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements")
            cursor.execute("CREATE EXTENSION IF NOT EXISTS pg_stat_statements")
        connection.close()
        self.running.stop()
        self.running.start()

    def time(self, work: Work, repeat: int) -> Iterator[tuple[str, Cost]]:
        """The median of each route, until the runs, deploys, previews and erasures that it began have ended."""
        for name, way in work.ways.items():
            goes: list[Cost] = []
            while len(goes) < (1 if work.once else repeat) and sum(go.seconds for go in goes) < _SECONDS_FOR_A_ROUTE:
                work.before()
                self.wait()
                costs.put_off_statistics()
                counted, start = _statements(), time.perf_counter()
                way()
                self.wait()
                goes.append(Cost(time.perf_counter() - start, _statements() - counted - 1))
                assert work.check(), (work.title, name)
            yield name, sorted(goes, key=lambda go: go.seconds)[(len(goes) - 1) // 2]

    def wait(self) -> None:
        with connection.cursor() as cursor:
            while cursor.execute(_OPEN_WORK).rowcount:
                time.sleep(0.01)

    def as_new_member(self, role: str, *teams: str) -> Self:
        from tenants.models import Tenant
        from tenants.scoping import in_tenant
        from tests.support.people import make_member
        from tests.support.web import token_for

        with in_tenant(Tenant.objects.get()):
            token = token_for(member := make_member(role, *teams))
        return replace(self, api=Client(Login(self.running.url, token)), email=member.email, token=token)

    def deploy(self, *products: Mapping[str, str]) -> None:
        harness.deploy(self.running, *products)
        self.wait()

    def upload(self, name: str, file: Path) -> None:
        self.api.upload(f"/products/{name}/inputs/rows/uploads", file)
        self.wait()

    def count(self, rows: str) -> int:
        return self.api.post("/query", {"sql": f"SELECT count(*) AS n FROM {rows}"})[0]["n"]

    def forget_masked_copies(self) -> None:
        RangeCache(settings.LAKE_SCRATCH).remove_unused(since=datetime.now(UTC))

    # The routes, beside `api`

    def page(self, path: str) -> bytes:
        return self._browser.open("GET", path).read()

    def submit(self, path: str, **fields: object) -> str:
        """Post a form. Gives the path that it leads to, or else the page."""
        answer = self._browser.open("POST", path, **fields)
        text = answer.read().decode()
        return "/" + answer.headers["Location"].split("/", 3)[3] if answer.status == 302 else text

    def command(self, *arguments: object) -> str:
        login = {"AKILI_URL": self.running.url, "AKILI_TOKEN": self.token} if self.token else {}
        done = self.running.akili(*arguments, **login)
        assert done.code == 0, done
        return done.out

    def port(self, sql: str) -> list[tuple[object, ...]]:
        with psycopg.connect(self.running.sql_url, autocommit=True, password=self.token or None) as port:
            return port.execute(sql).fetchall()

    def reading(self, title: str, page: str = "", api: str = "", command: str = "", *, shows: str = "") -> Work:
        """Work that changes nothing. Each route's answer must have `shows` in it."""

        def showing(answer: Callable[[], bytes]) -> Way:
            def way() -> None:
                assert shows.encode() in answer(), (title, shows)

            return way

        answers = {
            "page": page and (lambda: self.page(page)),
            "api": api and (lambda: self.api.send("GET", api).data),
            "command": command and (lambda: self.command(*command.split()).encode()),
        }
        return Work(title, **{name: showing(answer) for name, answer in answers.items() if answer})

    @cached_property
    def _browser(self) -> Browser:
        return Browser(self.running, self.email)


def _statements() -> int:
    with connection.cursor() as cursor:
        return int(cursor.execute(_STATEMENTS).fetchone()[0])
