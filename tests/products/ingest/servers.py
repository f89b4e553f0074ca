"""The sources that tests and benchmarks start for themselves, each on a free loopback port."""

import getpass
import io
import json
import logging
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import fastavro
import pymysql
import pytest
from confluent_kafka import Producer
from moto.server import ThreadedMotoServer

from portal.local.child import ChildProcess
from portal.local.ports import free_port
from tests.support.servers import running


@contextmanager
def mariadb(*options):
    path = f"{os.environ['PATH']}:/usr/sbin"
    server, install = (shutil.which(name, path=path) for name in ("mariadbd", "mariadb-install-db"))
    if not server:
        pytest.skip("MariaDB is not installed")
    login = {"host": "127.0.0.1", "port": free_port(), "user": "tester", "password": secrets.token_hex()}

    def answers():
        with suppress(pymysql.OperationalError), pymysql.connect(**login):
            return True

    with tempfile.TemporaryDirectory() as folder:
        shared = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        shared += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
        subprocess.run([install, *shared, "--skip-test-db"], check=True, capture_output=True)
        Path(folder, "users.sql").write_text(f"GRANT ALL ON *.* TO tester@'%' IDENTIFIED BY '{login['password']}';")
        own = [f"--port={login['port']}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
        own += [f"--pid-file={folder}/pid", f"--init-file={folder}/users.sql", "--skip-name-resolve"]
        with running(
            ChildProcess("mariadb", [server, *shared, *own, *options], os.environ, answers, stop_signal=signal.SIGKILL)
        ):
            yield login


@contextmanager
def api(tls=None):
    """A server whose `answer(path, query)` gives a JSON body, or a status, headers and body."""
    served = SimpleNamespace(requests=[], answer=lambda path, query: [])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            served.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=sent))
            answer = served.answer(url.path, dict(parse_qsl(url.query)))
            status, headers, body = answer if isinstance(answer, tuple) else (200, {}, answer)
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        served.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/v1"
        yield served
        server.shutdown()


def kafka(settings=None):
    """A producer that is also librdkafka's mock broker: the real wire protocol, served from this process."""
    return Producer({"test.mock.num.brokers": 1, "log_level": 0, "linger.ms": 0} | (settings or {}))


@contextmanager
def s3():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        server.stop()


@contextmanager
def sshd(folder):
    """OpenSSH's server, which serves only SFTP, and only to the key `folder`/client. Gives a connection's config."""
    if not (server := shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("OpenSSH's server is not installed")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    for name, kind in {"client": "ed25519", "host": "ed25519", "host_rsa": "rsa"}.items():
        subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-f", folder / name], check=True)
    port = free_port()
    settings = [f"ListenAddress 127.0.0.1:{port}", f"HostKey {folder}/host", f"HostKey {folder}/host_rsa"]
    settings += [f"AuthorizedKeysFile {folder}/client.pub", "StrictModes no", "PasswordAuthentication no"]
    settings += ["KbdInteractiveAuthentication no", "UsePAM yes" if os.geteuid() == 0 else "UsePAM no", "PidFile none"]
    settings += [
        "Subsystem sftp internal-sftp",
        "ForceCommand internal-sftp",
        "DisableForwarding yes",
        "LogLevel QUIET",
    ]
    (folder / "config").write_text("\n".join(settings))

    def answers():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with running(ChildProcess("sshd", [server, "-D", "-e", "-f", folder / "config"], os.environ, answers)):
        login = {"username": getpass.getuser(), "private_key": (folder / "client").read_text()}
        yield {"host": "127.0.0.1", "port": port, "host_key": fingerprint(folder / "host.pub"), **login}


def fingerprint(key_file):
    return subprocess.run(["ssh-keygen", "-lf", key_file], check=True, capture_output=True, text=True).stdout.strip()


class SchemaRegistry:
    """A stand-in on an `api` server, for the calls that a consumer makes."""

    def __init__(self, server, authorization=None):
        self.server, self._authorization, self._schemas = server, authorization, {}
        server.answer = self._answer

    def add(self, schema, type=None, subject=None, references=()):
        """Returns the five bytes that start a message of this schema."""
        id, references = len(self._schemas) + 1, [{"name": n, "subject": n, "version": 1} for n in references]
        registered = {"schema": json.dumps(schema), "references": references} | ({"schemaType": type} if type else {})
        self._schemas[f"/v1/subjects/{subject}/versions/1" if subject else f"/v1/schemas/ids/{id}"] = registered
        return b"\0" + id.to_bytes(4)

    def avro(self, schema, named=None, **described):
        """Returns a function from a value to its message."""
        header, parsed = self.add(schema, **described), fastavro.parse_schema(schema, named)

        def message(value):
            fastavro.schemaless_writer(body := io.BytesIO(), parsed, value)
            return header + body.getvalue()

        return message

    def _answer(self, path, query):
        if self.server.requests[-1].headers["Authorization"] != self._authorization:
            return 401, {}, {"error_code": 401}
        if path == "/v1/schemas/types":
            return ["AVRO", "JSON"]
        return self._schemas.get(path) or (404, {}, {"error_code": 40403, "message": "Schema not found"})
