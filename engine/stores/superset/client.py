"""Superset's REST API."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.cookies import SimpleCookie
from itertools import count
from typing import Any

import urllib3

from engine.stores.errors import StoreDown, StoreError

_PAGE = 100  # the most that Superset gives


@dataclass(frozen=True)
class Superset:
    url: str
    username: str
    password: str = field(repr=False)


class Session:
    def __init__(self, server: Superset, pool: urllib3.PoolManager) -> None:
        self._url, self._pool = server.url, pool
        self._headers = {"Referer": server.url}
        credentials = {"username": server.username, "password": server.password, "provider": "db"}
        self._headers["Authorization"] = f"Bearer {self.call('POST', 'security/login', credentials)['access_token']}"
        self._headers["X-CSRFToken"] = self.call("GET", "security/csrf_token/")["result"]

    def call(self, method: str, path: str, body: object = None, *, query: object = None) -> Any:
        try:
            response = self._pool.request(
                method,
                f"{self._url}/api/v1/{path}",
                fields={"q": json.dumps(query)} if query else None,
                json=body,
                headers=self._headers,
            )
        except urllib3.exceptions.HTTPError as error:
            raise StoreDown(f"Superset does not answer: {error}") from None
        if cookie := SimpleCookie(response.headers.get("Set-Cookie", "")).get("session"):
            self._headers["Cookie"] = f"session={cookie.value}"  # the CSRF token is good only with it
        if response.status >= 300 or "json" not in response.headers.get("Content-Type", ""):
            # The answer may quote what was sent, which can be a password or a schema.
            kind = StoreDown if response.status in (429, 502, 503, 504) else StoreError
            raise kind(f"Superset answered {response.status} to {method} /api/v1/{path}.")
        return response.json()

    def each(self, resource: str, *filters: tuple[str, str, object]) -> Iterator[Any]:
        tests = [{"col": column, "opr": operator, "value": value} for column, operator, value in filters]
        for page in count():
            answer = self.call("GET", f"{resource}/", query={"filters": tests, "page": page, "page_size": _PAGE})
            yield from answer["result"]
            if (page + 1) * _PAGE >= answer["count"]:
                return

    def find(self, resource: str, column: str, name: str) -> Any:
        return next(self.each(resource, (column, "eq", name)), None)

    def ensure(self, resource: str, column: str, name: str, fields: Mapping[str, object]) -> int:
        """Create or update the object whose `column` is `name`, and return its id."""
        if found := self.find(resource, column, name):
            self.call("PUT", f"{resource}/{found['id']}", {column: name, **fields})
            return int(found["id"])
        return int(self.call("POST", f"{resource}/", {column: name, **fields})["id"])

    def delete(self, resource: str, column: str, name: str) -> None:
        if found := self.find(resource, column, name):
            self.call("DELETE", f"{resource}/{found['id']}")


@contextmanager
def session(server: Superset) -> Iterator[Session]:
    with urllib3.PoolManager(retries=False, timeout=urllib3.Timeout(connect=5, read=120)) as pool:
        yield Session(server, pool)
