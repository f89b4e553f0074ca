"""A search of all that the portal stores: every file, decoded, every table of its database, and every Redis key."""

import io
import re
from pathlib import Path

import fastavro
import psycopg
import pyarrow.parquet as pq
from django.conf import settings
from redis import Redis

from engine.stores.postgres import TENANT_SETTING
from tenants.scoping import current_tenant

_TABLES = """
SELECT oid::regclass::text FROM pg_class
WHERE relkind IN ('r', 'm') AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')
"""
_READS = {
    b"none": ["GET"],
    b"string": ["GET"],
    b"list": ["LRANGE", 0, -1],
    b"set": ["SMEMBERS"],
    b"zset": ["ZRANGE", 0, -1],
    b"hash": ["HGETALL"],
    b"stream": ["XRANGE", "-", "+"],
}


def traces_of(*marks):
    """The places that hold any of these texts or numbers."""
    forms = [form for mark in marks for form in _forms(mark)]
    pattern = re.compile("|".join(forms), re.IGNORECASE)
    return sorted(place for place, text in (*_files(), *_tables(), *_redis_keys()) if pattern.search(text))


def _forms(mark):
    """As text, as PostgreSQL prints it in a bytea, and for a number as a manifest's bounds have it."""
    yield from (re.escape(str(mark)), str(mark).encode().hex())
    if isinstance(mark, int):
        yield re.escape(repr(mark.to_bytes(8, "little"))[2:-1])


def _files():
    tenant = current_tenant().pk.hex
    for path in Path(settings.HOME).rglob("*"):
        # Earlier tests have left their tenants' files. PostgreSQL's log and freed pages are out of anyone's reach.
        is_ours = tenant in str(path) or not re.search(r"[/_][0-9a-f]{32}/|/postgres/", str(path))
        if is_ours and path.is_file():
            data = path.read_bytes()
            if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
                data = data + repr(pq.read_table(io.BytesIO(data)).to_pylist()).encode()
            elif data.startswith(b"Obj\x01"):
                data = repr(list(fastavro.reader(io.BytesIO(data)))).encode()
            yield f"file {path.relative_to(settings.HOME)}", data.decode(errors="replace")


def _tables():
    with psycopg.connect(settings.DATABASE_URL) as connection:
        connection.execute("SELECT set_config(%s, %s, false)", [TENANT_SETTING, str(current_tenant().pk)])
        for (name,) in connection.execute(_TABLES).fetchall():
            if current_tenant().pk.hex in name or not re.search("[0-9a-f]{32}", name):
                yield f"table {name}", repr(connection.execute(f"SELECT stored::text FROM {name} stored").fetchall())


def _redis_keys():
    with Redis.from_url(settings.REDIS_URL) as server:
        databases = list(server.info("keyspace"))
    for database in databases:
        with Redis.from_url(f"{settings.REDIS_URL.rpartition('/')[0]}/{database.removeprefix('db')}") as client:
            for key in client.scan_iter():
                command, *arguments = _READS[client.type(key)]
                yield f"redis {key.decode()}", repr((key, client.execute_command(command, key, *arguments)))
