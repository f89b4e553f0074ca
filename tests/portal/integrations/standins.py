"""A JSON server to stand in for an outside system, and the published schemas that it can hold us to."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[4] / "shared/data"


def published(name):
    if not (SHARED / name).exists():
        pytest.skip("needs ../shared/data")
    return SHARED / name


class Recorder:
    """Takes whatever it is sent, unless `status` is set."""

    url = ""
    status = None

    def __init__(self):
        self.bodies, self.tokens = [], set()

    def answer(self, method, path, body):
        return 200, {}


@contextmanager
def serving(system):
    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            system.tokens.add(self.headers["Authorization"])
            status, answer = (system.status, {}) if system.status else system.answer(self.command, self.path, body)
            if status < 300 and body is not None:
                system.bodies.append(body)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = respond  # noqa: N815

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        system.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield system
        finally:
            server.shutdown()
