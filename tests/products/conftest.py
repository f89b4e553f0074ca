import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from products.connections.actions import create_connection


@pytest.fixture
def source(admin):
    """A connection to an API of our own, which hangs up while it has no `rows`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if server.rows is None:
                self.connection.shutdown(2)
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(server.rows).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.rows = None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        config = {"base_url": f"http://127.0.0.1:{server.server_port}"}
        create_connection("shop", "http", config, classification="internal", all_teams=True, actor=admin)
        yield server
        server.shutdown()
