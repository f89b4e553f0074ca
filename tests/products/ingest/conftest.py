import base64
import io
import itertools
import json
import secrets
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit

import psycopg
import pymysql
import pytest
from pyarrow.fs import S3FileSystem

from engine import duck, parquet
from engine.sources.taps.installing import install_tap
from products.connections.actions import create_connection, update_connection
from products.connections.queries import get_connection
from products.ingest import actions, queries
from tests.products.ingest import servers, shops, tap_shop
from tests.support.lake import input_table
from tests.support.products import insert_product, product


class Input:
    """A product's one connector input, ingested as a run would, but with nothing run on it."""

    runs = itertools.count(1)

    def __init__(self, described, actor, scratch, **fields):
        self.actor, self.scratch, self.versions = actor, scratch, itertools.count()
        self.redeploy(described, **fields)

    def redeploy(self, described, **fields):
        manual = {"schedule": {"type": "manual"}}
        files = product(inputs=[described], compute=manual, version=f"1.0.{next(self.versions)}", **fields)
        self.table = insert_product(files, actor=self.actor)
        self.input = self.table.definition.inputs[0]

    @property
    def state(self):
        return queries.state_of(self.table, self.input.id)

    def send(self, text):
        return actions.store_upload(
            self.table, self.input.id, actions.save_upload(io.BytesIO(text.encode())), actor=self.actor
        )

    def upload(self, text):
        self.send(text)
        return self.sync()

    def sync(self, run_id=None, **options):
        run_id = run_id or next(self.runs)
        return actions.ingest(self.table, self.input, run_id=run_id, scratch=self.scratch, **options)

    def stored(self):
        snapshot = queries.stored_snapshot(self.table, self.input.id)
        rows = input_table(self.table, self.input.id).rows(snapshot.id, scratch=self.scratch)
        with duck.connect() as connection:
            return connection.sql(f"{parquet.select(rows)} ORDER BY 1").to_arrow_table()

    def rows(self):
        return [tuple(row.values()) for row in self.stored().to_pylist()]


@pytest.fixture
def make_input(developer, tmp_path):
    return lambda described, **fields: Input(described, developer, tmp_path, **fields)


@pytest.fixture
def follow(request, make_input):
    def follow(kind):
        orders = shops.Followed(kind(request), make_input)
        orders.shop.put(1, 2, 3)
        orders.sync()
        return orders.shop, orders

    return follow


class Crash(BaseException):
    """Simulates a killed worker: `except Exception` does not catch it."""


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


class Database:
    """A source that the test writes to."""

    def __init__(self, connect):
        self.connect, self.connection = connect, connect()

    def run(self, *statements):
        with self.connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else None


@pytest.fixture
def register(admin):
    return lambda connector_type, **config: create_connection(
        "source", connector_type, config, all_teams=True, actor=admin
    )


@pytest.fixture
def pg(empty_database, register):
    url = urlsplit(empty_database)
    config = {"host": url.hostname, "port": url.port, "database": url.path[1:]}
    config |= {"username": url.username, "password": url.password}
    register("postgres", **config)
    source = Database(lambda: psycopg.connect(empty_database, autocommit=True))
    with source.connection:
        yield source
        source.run(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()"
        )


@pytest.fixture
def reader(pg, admin):
    """Has the connection sign in as a role that is no superuser. That role owns what the test makes."""
    role = f"u{secrets.token_hex(4)}"
    pg.run(f"CREATE ROLE {role} LOGIN REPLICATION PASSWORD 'hush'", f"GRANT ALL ON SCHEMA public TO {role}")
    pg.run(f"GRANT CREATE ON DATABASE {pg.connection.info.dbname} TO {role}", f"SET ROLE {role}")
    update_connection(get_connection("source"), config={"username": role, "password": "hush"}, actor=admin)
    yield role
    pg.run("RESET ROLE")


@pytest.fixture(scope="session")
def mariadb_server():
    with servers.mariadb() as login:
        yield login


@pytest.fixture
def mariadb(mariadb_server, register):
    login, name = dict(mariadb_server), f"test_{secrets.token_hex(8)}"
    with pymysql.connect(**login) as server:
        server.query(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
    source = Database(lambda: pymysql.connect(**login, database=name, autocommit=True))
    register("mysql", database=name, username=login["user"], **{k: login[k] for k in ("host", "port", "password")})
    with source.connection:
        yield source


@pytest.fixture(params=["pg", "mariadb"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def kafka_cluster():
    return servers.kafka()


@pytest.fixture
def topic(kafka_cluster, register):
    name = f"orders-{secrets.token_hex(4)}"
    [broker] = kafka_cluster.list_topics(name, timeout=60).brokers.values()
    register("redpanda", brokers=[f"{broker.host}:{broker.port}"])

    def send(*values, partition=0, to=name, key=None):
        for value in values:
            kafka_cluster.produce(to, json.dumps(value) if isinstance(value, dict) else value, key, partition=partition)
        assert kafka_cluster.flush(60) == 0

    return SimpleNamespace(name=name, send=send, brokers=f"{broker.host}:{broker.port}")


@pytest.fixture
def api():
    with servers.api() as served:
        yield served


@pytest.fixture(scope="module")
def s3_server():
    with servers.s3() as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_server, register):
    name, keys = f"b{secrets.token_hex(4)}", {"access_key": "tester", "secret_key": secrets.token_hex()}
    files = S3FileSystem(endpoint_override=s3_server, region="us-east-1", allow_bucket_creation=True, **keys)
    files.create_dir(name)
    register("s3", endpoint=s3_server, bucket=name, prefix="exports/", **keys)

    def put(path, text):
        with files.open_output_stream(f"{name}/{path}") as file:
            file.write(text.encode() if isinstance(text, str) else text)

    return SimpleNamespace(put=put, delete=lambda path: files.delete_file(f"{name}/{path}"))


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    with servers.sshd(folder := tmp_path_factory.mktemp("sshd")) as config:
        yield SimpleNamespace(config=config, folder=folder)


@pytest.fixture
def drop(sshd, register, tmp_path_factory):
    """A folder that the connection reads over SFTP."""
    register("sftp", **sshd.config, folder=str(folder := tmp_path_factory.mktemp("drop")), settle_seconds=0)
    return folder


@pytest.fixture
def schemas(topic, api, admin):
    """A Schema Registry for the topic's connection."""
    login = {"schema_registry_username": "akili", "schema_registry_password": "registry-secret"}
    update_connection(get_connection("source"), config={"schema_registry_url": api.url, **login}, actor=admin)
    return servers.SchemaRegistry(api, f"Basic {base64.b64encode(b'akili:registry-secret').decode()}")


@pytest.fixture(scope="session")
def own_taps(tmp_path_factory):
    """A folder of taps, in which the tests' own is installed."""
    folder = tmp_path_factory.mktemp("taps")
    tap_shop.write_wheel(folder)
    with pytest.MonkeyPatch.context() as patch:
        tap_shop.install_from(folder, patch)
        install_tap(folder, "tap-own==1.0")
    return folder
