"""A real `akili up` with the mesh on it, and everything around it that can be broken."""

import json
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from urllib.parse import urlsplit

import psycopg
import redis

from portal.local.home import Home, StackConfig
from portal.local.ports import LOOPBACK, free_port
from portal.local.postgres import DATABASE, postgres_url
from portal.local.redis import redis_url
from tests.faults.api import RetryingApi
from tests.faults.breakpoints import BreakpointController
from tests.faults.disk import small_disk
from tests.faults.model import ExpectedState
from tests.faults.proxy import Proxy
from tests.faults.workload import Workload
from tests.support.mail import smtp_server
from tests.support.stack import LocalStack
from tests.support.waiting import wait_until

LEASE_SECONDS, SWEEP_SECONDS = 1, 0.5


class Harness(ExitStack):
    """The stores are where they are by default, on the stack's own servers, but each is reached through a proxy."""

    def __init__(self, folder, source_url):
        super().__init__()
        self._folder, self.source_url = folder, source_url
        self.model, self.breakpoints, self.calls, self.mails = (
            ExpectedState(),
            BreakpointController(folder / "traps"),
            [],
            [],
        )

    def start(self):
        ours, source = StackConfig(postgres_port=free_port(), redis_port=free_port()), urlsplit(self.source_url)
        self._database_url = postgres_url(port=ours.postgres_port, password=ours.postgres_password, database=DATABASE)
        self._redis_url = redis_url(port=ours.redis_port, password=ours.redis_password)
        ports = {"lookup": ours.postgres_port, "timeseries": ours.postgres_port, "realtime": ours.redis_port}
        ports |= {"source": source.port, "webhook": self.enter_context(_webhooks(self.calls))}
        ports |= {"email": self.enter_context(smtp_server(self.mails))}
        self.proxies = {name: self.enter_context(Proxy(port)) for name, port in ports.items()}
        self.disk = self.enter_context(small_disk(self._folder / "disk"))
        self._database = None
        self.callback(lambda: self._database and self._database.close())

        shop = self.enter_context(psycopg.connect(self.source_url, autocommit=True))
        self.callback(shop.execute, _DROP_SLOTS)
        self.stack = self.enter_context(
            LocalStack(self._home(ours), through=self.disk.command_prefix, **self._settings(ours))
        )
        self.api = RetryingApi(self.stack)
        self.callback(self.api.pool.clear)
        self.workload = Workload(self.api, shop, self.model, Random(0), self.start_upkeep)
        login = {"username": source.username, "password": source.password, "database": source.path[1:]}
        self.workload.set_up(
            source={"host": LOOPBACK, "port": self.proxies["source"].port, **login},
            webhook_url=f"http://{LOOPBACK}:{self.proxies['webhook'].port}/",
        )

    def sql(self, statement):
        """On the portal's own database."""
        if self._database is None or self._database.closed:
            self._database = psycopg.connect(self._database_url, autocommit=True)
        cursor = self._database.execute(statement)
        return cursor.fetchall() if cursor.description else None

    def start_upkeep(self):
        """As if an hour had passed: every table's upkeep is due, and so is the sweep that looks for it."""

        def started():
            with suppress(psycopg.OperationalError, redis.ConnectionError), redis.from_url(self._redis_url) as server:
                self.sql("UPDATE serving_upkeep SET due_at = now(), tended_at = NULL")
                for key in server.keys("*sweep *maintain_table*"):
                    server.delete(key)
                return True

        wait_until(started)

    def _home(self, config):
        home = self._folder / "home"
        home.mkdir(mode=0o700)
        Home(home).save_config(config, {})
        for name in ("lake", "scratch", "staging"):  # all that holds rows shares the small disk
            (self.disk.outside / name).mkdir()
            (home / name).symlink_to(self.disk.path / name)
        return home

    def _settings(self, ours):
        port = {name: proxy.port for name, proxy in self.proxies.items()}
        return {
            "AKILI_RUN_LEASE_SECONDS": LEASE_SECONDS,
            "AKILI_QUERY_QUEUE_TIMEOUT_SECONDS": 300,
            "AKILI_SWEEP_SECONDS": SWEEP_SECONDS,
            "AKILI_LOOKUP_URL": postgres_url(port=port["lookup"], password=ours.postgres_password, database=DATABASE),
            "AKILI_TIMESERIES_URL": postgres_url(
                port=port["timeseries"], password=ours.postgres_password, database=DATABASE
            ),
            "AKILI_REALTIME_URL": redis_url(port=port["realtime"], password=ours.redis_password).removesuffix("0")
            + "1",
            "AKILI_EMAIL_URL": f"smtp://{LOOPBACK}:{port['email']}",
            **self.breakpoints.variables,
        }


_DROP_SLOTS = """
    SELECT pg_terminate_backend(active_pid, 5000), pg_drop_replication_slot(slot_name)
    FROM pg_replication_slots WHERE database = current_database()
"""


@contextmanager
def _webhooks(calls):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(length := int(self.headers["Content-Length"]))
            if len(body) == length:
                calls.append({"id": self.headers["webhook-id"], **json.loads(body)})
                self.send_response(204)
                self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        yield server.server_port
        server.shutdown()
