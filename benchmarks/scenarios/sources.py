"""Polling an API, a topic and a folder."""

import json
import secrets
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.data.routes import Portal, Work
from benchmarks.ingest import connect
from benchmarks.scenarios.clinic import COLUMNS, product, records, visits_file

PAGE_ROWS = 200


def polling(portal: Portal, title: str, name: str, source: tuple[str, str], config: dict, **steps: Callable) -> Work:
    from tests.support.products import connector_input

    inputs = [connector_input("rows", *source, **config)]
    portal.deploy(product(name, inputs=inputs, compute={"schedule": {"type": "manual"}}))
    return Work(
        title,
        **steps,
        page=lambda: portal.submit(f"/products/sales/{name}/run"),
        api=lambda: portal.api.post(f"/products/{name}/run"),
        command=lambda: portal.command("run", name, "--wait"),
    )


def http_source(portal: Portal, name: str, size: int) -> Iterator[Work]:
    from tests.products.ingest import servers

    served: list[dict[str, object]] = []

    def answer(path: str, query: dict[str, str]) -> object:
        if path.endswith("/token"):
            return {"access_token": secrets.token_hex(), "token_type": "Bearer", "expires_in": 600}
        start = int(query.get("since", 0)) + int(query.get("offset", 0))
        return served[start : start + PAGE_ROWS]

    with servers.api() as server:
        server.answer = answer
        client = {"token_url": f"{server.url}/token", "client_id": "bench", "client_secret": secrets.token_hex()}
        connect(portal.api, name, "http", base_url=server.url, auth_type="oauth2", **client)
        config = {"url": "visits", "method": "GET", "primary_key": "visit", "pagination": {"type": "offset"}}
        yield polling(
            portal,
            "an API behind OAuth2, from its cursor",
            name,
            (name, "api_poll"),
            config | {"incremental": {"cursor_field": "serial", "param": "since"}},
            before=lambda: served.extend(records(size, len(served))),
            check=lambda: portal.count(name) == len(served),
        )
        portal.api.post(f"/products/{name}/retire")


def json_schema_topic(portal: Portal, name: str, size: int) -> Iterator[Work]:
    from tests.products.ingest import servers

    producer, sent = servers.kafka({"compression.type": "zstd", "linger.ms": 100}), []
    [broker] = producer.list_topics(timeout=60).brokers.values()
    types = {column: {"type": ["number" if kind == "float" else "string", "null"]} for column, kind in COLUMNS.items()}
    types["seen"]["format"] = "date"

    def produce() -> None:
        for record in records(size, len(sent)):
            producer.produce(name, header + json.dumps(record).encode(), key=record["visit"])
            sent.append(record["visit"])
        producer.flush()

    with servers.api() as server:
        header = servers.SchemaRegistry(server).add({"type": "object", "properties": types}, "JSON")
        connect(portal.api, name, "kafka", brokers=f"{broker.host}:{broker.port}", schema_registry_url=server.url)
        config, steps = {"topic": name}, {"before": produce, "check": lambda: portal.count(name) == len(sent)}
        yield polling(portal, "a topic in JSON Schema", name, (name, "event"), config, **steps)
        portal.api.post(f"/products/{name}/retire")


def new_files(portal: Portal, name: str, size: int) -> Iterator[Work]:
    from tests.products.ingest import servers

    drop, keys = (portal.folder / f"{name}-{part}" for part in ("drop", "keys"))
    drop.mkdir(), keys.mkdir()
    header, *lines = visits_file(portal, 10 * (size + 100)).read_text().splitlines(keepends=True)
    files: list[Path] = []

    def add(count: int) -> None:
        for number in range(len(files), len(files) + count):
            files.append(drop / f"{number}.csv")
            files[-1].write_text(header + "".join(lines[10 * number : 10 * number + 10]))

    with servers.sshd(keys) as login:
        connect(portal.api, name, "sftp", **login, folder=str(drop), settle_seconds=0)
        config = {"path": "*.csv", "format": "csv", "only_new_files": True}
        steps = {"before": partial(add, 1), "check": lambda: portal.count(name) == 10 * len(files)}
        later = polling(portal, "then one more file", name, (name, "full_refresh"), config, **steps)
        add(size)
        yield Work("only-new files over SFTP", check=later.check, once=True, api=later.ways["api"])
        yield later
        portal.api.post(f"/products/{name}/retire")
