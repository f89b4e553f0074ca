"""A Singer tap for the tests. It gets a stream from a server, and misbehaves as that server tells it to."""

import argparse
import json
import os
import socket
import sys
import time
from pathlib import Path
from urllib.parse import quote, urlsplit

SETTINGS = {
    "properties": {
        "page_size": {"type": ["integer", "null"], "default": 50},
        "url": {"type": "string", "description": "Where the orders are."},
        "api_token": {"type": ["string", "null"]},
        "pin": {"type": ["string", "null"], "writeOnly": True},
        "headers": {"type": ["object", "null"]},
        "tables": {"type": ["array", "null"], "items": {"type": "string"}},
        "archived": {"type": ["boolean", "null"]},
        "region": {"type": ["string", "null"], "enum": ["eu", "us", None]},
        "batch_config": {"type": ["object", "null"]},
    },
    "required": ["url"],
}


def say(**message):
    sys.stdout.write(json.dumps(message) + "\n")


def get(config):
    """By a bare socket, as native code would, which no proxy setting could steer."""
    address = urlsplit(config["url"])
    with socket.create_connection((address.hostname, address.port)) as server:
        server.sendall(f"GET /?token={quote(config.get('api_token', ''))} HTTP/1.0\r\n\r\n".encode())
        head, _, body = server.makefile("rb").read().partition(b"\r\n\r\n")
    if b" 200 " not in head:
        sys.exit(f"CRITICAL 401 for /?t={quote(config['api_token'])} with {config}")
    return json.loads(body)


def fails(action):
    try:
        action()
    except OSError:
        return True
    return False


def look_around(config, secret_file):
    return {
        "config": config,
        "variables": [name for name in os.environ if name.startswith(("AKILI", "DJANGO"))],
        "refused": {
            "read": fails(Path(secret_file).read_text),
            "write": fails(Path(secret_file).with_name("new").touch),
            "parent": fails(Path(f"/proc/{os.getppid()}/environ").read_text),
            "udp": fails(lambda: socket.socket(type=socket.SOCK_DGRAM).close()),
            "socket file": fails(lambda: socket.socket(socket.AF_UNIX).close()),
            "listen": fails(lambda: socket.create_server(("127.0.0.1", 0)).close()),
            "own folder": fails(Path("notes").touch),
        },
    }


def main():
    parser = argparse.ArgumentParser()
    for option in ("config", "catalog", "state"):
        parser.add_argument(f"--{option}", type=lambda path: json.loads(Path(path).read_text()), default={})
    parser.add_argument("--discover", action="store_true")
    parser.add_argument("--about", action="store_true")
    parser.add_argument("--format")
    given = parser.parse_args()
    if given.about:
        return say(settings=SETTINGS)
    source = get(given.config)
    schema, fault = {"properties": source["columns"]}, source.get("fault")
    if given.discover:
        described = {"schema": schema, "key_properties": ["id"], "metadata": []}
        return say(streams=[{"tap_stream_id": name, "stream": name, **described} for name in ("orders", "refunds")])
    if fault == "silent":
        return None
    [stream] = [each for each in given.catalog["streams"] if each["metadata"][0]["metadata"]["selected"]]
    name, cursor = stream["stream"], stream["metadata"][0]["metadata"].get("replication-key")
    rows = [look_around(given.config, source["look_at"])] if "look_at" in source else source["rows"]
    say(type="SCHEMA", stream=name, schema=schema, key_properties=["id"])
    say(type="RECORD", stream="parents", record={"other": 1})
    for row in sorted(rows, key=lambda row: row.get(cursor, 0)):
        if row.get(cursor, 0) >= given.state.get("at", 0):
            say(type="RECORD", stream=name, record=row)
            say(type="STATE", value={"at": row.get(cursor, 0)})
    sys.stdout.write(source.get("also", ""))
    sys.stdout.flush()
    match fault:
        case "crash":
            raise RuntimeError(f"no more pages for {given.config}, sent as Bearer runtime-token-12345")
        case "hang" | "grow":
            held = b"x" * (200 * 2**20 if fault == "grow" else 0)
            time.sleep(200 + len(held[:1]))
    return None
