"""The real web server, under clients that are slow or that leave. It has two threads, so a held one would show."""

import contextlib
import http.client
import json
import os
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
import urllib3
from django.conf import settings
from playwright.sync_api import expect

from portal.local.child import ChildProcess
from portal.local.ports import LOOPBACK, free_port
from products.ingest.models import Upload
from products.serving.scheduler import slot, visible_queries
from tenants.scoping import in_tenant
from tests.support.people import make_member, make_tenant
from tests.support.products import product
from tests.support.servers import running
from tests.support.slow_clients import ENDLESS_SQL, RUNAWAY_SQL, SlowClient, query_processes
from tests.support.waiting import wait_until
from tests.support.web import signed_in, token_for

UPLOADS = "/products/orders/inputs/rows/uploads"
SETTINGS = {"WEB_THREADS": 2, "QUERY_QUEUE_LENGTH": 3, "QUERY_QUEUE_TIMEOUT_SECONDS": 300, "DOWNLOAD_BUFFER_MB": 80}


@dataclass
class Server:
    url: str
    process: psutil.Process

    def get(self, path, token=None):
        return urllib3.request("GET", self.url + path, headers={"Authorization": f"Bearer {token}"}, timeout=60)

    def computing(self):
        return query_processes(self.process)


@contextlib.contextmanager
def web_server(**variables):
    def answers():
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    port = free_port()
    environment = os.environ | {f"AKILI_{name}": str(value) for name, value in variables.items()}
    environment |= {"DJANGO_SETTINGS_MODULE": "portal.settings", "AKILI_PUBLIC_URL": f"http://{LOOPBACK}:{port}"}
    with running(
        ChildProcess("web", [sys.executable, "-m", "portal.web", f"--port={port}"], environment, answers)
    ) as child:
        yield Server(f"http://{LOOPBACK}:{port}", child.process)


@pytest.fixture(scope="module")
def server(django_db_setup):
    with web_server(**SETTINGS) as server:
        yield server


@pytest.fixture
def client(server, developer):
    """`client()` is a new connection as the developer."""
    token = token_for(developer)
    with contextlib.ExitStack() as opened:
        yield lambda to=server: opened.enter_context(contextlib.closing(SlowClient(to.url, token)))
    wait_until(lambda: not visible_queries(developer))


def states(member):
    return [query.state for query in visible_queries(member)]


def test_waiting_and_running_queries_hold_up_nobody_else_and_end_when_their_callers_leave(server, client, developer):
    callers = [client().ask(RUNAWAY_SQL, format) for format in ("json", "csv", "json", "parquet", "json")]
    wait_until(lambda: states(developer) == ["running"] * 2 + ["waiting"] * 3 and len(server.computing()) == 2)

    refused = client().ask("SELECT 1").getresponse()
    assert (refused.status, refused.headers["Retry-After"]) == (429, "5")
    with in_tenant(make_tenant()):
        token = token_for(make_member("viewer"))
    with contextlib.closing(SlowClient(server.url, token)) as other:
        assert json.load(other.ask("SELECT 1 AS one").getresponse())["data"] == [{"one": 1}]

    for caller in callers:
        caller.close()
    wait_until(lambda: not states(developer) and not server.computing(), timeout=20)  # their time limit is longer


def test_slow_downloads_hold_no_thread_and_no_slot_and_arrive_whole(server, client, developer):
    sql = "SELECT range AS id, repeat('x', 90) AS note FROM range(120000)"
    answers = [client().ask(sql, "csv").getresponse() for _ in range(3)]
    wait_until(lambda: not states(developer))

    assert server.get("/api/v1/whoami", token_for(developer)).status == 200
    wanted = '"id","note"\n' + "".join(f'{number},"{"x" * 90}"\n' for number in range(120_000))
    assert all(answer.read().decode() == wanted for answer in answers)


def test_a_download_larger_than_the_buffer_keeps_to_its_clients_pace_and_can_be_cancelled(server, client, developer):
    def buffered():
        files = filter(Path.is_file, Path(f"/proc/{server.process.pid}/fd").iterdir())
        with contextlib.suppress(FileNotFoundError):
            return sum(file.stat().st_size for file in files if file.readlink().parent == settings.LAKE_SCRATCH)

    answer = client().ask("SELECT range, repeat('x', 90) FROM range(1000000000000)", "csv").getresponse()
    wait_until(lambda: buffered() == 20 * 2**20)  # a quarter of the buffer
    *lines, _ = answer.read(50 * 2**20).splitlines()[1:]
    assert [int(line.partition(b",")[0]) for line in lines] == list(range(len(lines)))

    [query] = visible_queries(developer)
    assert signed_in(developer).post(f"/queries/{query.id}/cancel").status_code == 302
    wait_until(lambda: not states(developer) and not server.computing() and buffered() == 0)
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        answer.read()


def test_a_large_result_keeps_its_slot_until_it_has_left_the_servers_memory(client, developer):
    answer = client().ask("SELECT repeat('x', 1000000) AS note FROM range(40)").getresponse()  # twice its buffer
    assert states(developer) == ["running"]
    assert json.load(answer)["data"] == [{"note": "x" * 1_000_000}] * 40


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_download_that_fails_is_an_error_or_breaks_off(client, format):
    sql = "SELECT if(n < {}, hash(n), error('too far')) FROM range(100000000) numbers(n)"
    early = client().ask(sql.format(10), format).getresponse()
    assert (early.status, "too far" in json.load(early)["detail"]) == (422, True)

    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        client().ask(sql.format(3_000_000), format).getresponse().read()


def test_slow_uploads_hold_no_thread_and_only_whole_ones_are_kept(server, client, mesh, developer):
    mesh.deploy(product())
    small, large = (b"id,amount\n" + b"".join(b"%d,1\n" % n for n in range(rows)) for rows in (10, 400_000))
    uploads = [(each := client(), each.begin_upload(UPLOADS, content)) for content in (small, large) * 3]
    assert server.get("/api/v1/whoami", token_for(developer)).status == 200

    for uploader, _ in uploads[2:]:
        uploader.close()
    for uploader, rest in uploads[:2]:
        uploader.send(rest)
        assert uploader.getresponse().status == 202
    assert Upload.objects.count() == 2


def test_a_large_body_is_refused_before_it_is_sent(server, db):
    with contextlib.closing(SlowClient(server.url, "akt_unknown")) as stranger:
        stranger.begin_upload(UPLOADS, bytes(2**20))
        assert stranger.getresponse().status == 401


def test_a_body_in_chunks_is_read_whole_and_held_to_the_same_limits(server, client, mesh, developer):
    def post(path, chunks, token, kind="application/json"):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": kind}
        return urllib3.request("POST", f"{server.url}/api/v1{path}", body=iter(chunks), headers=headers, timeout=60)

    token = token_for(developer)
    assert post("/query", [b'{"sql": "SELECT', b' 1 AS one"}'], token).json()["data"] == [{"one": 1}]

    mesh.deploy(product())
    rows = [b"id,amount\n", *(b"%d,1.%s\n" % (n, b"0" * 2**14) for n in range(100))]
    head = b'--cut\r\nContent-Disposition: form-data; name="file"; filename="rows.csv"\r\n\r\n'
    assert post(UPLOADS, [head, *rows, b"\r\n--cut--\r\n"], token, "multipart/form-data; boundary=cut").status == 202
    assert Upload.objects.get().size == sum(map(len, rows))

    for sender, megabytes, status in [("akt_unknown", 1, 401), (token, 160, 413)]:
        endless = client()
        endless.putrequest("POST", "/api/v1/query")
        endless.putheader("Authorization", f"Bearer {sender}")
        endless.putheader("Transfer-Encoding", "chunked")
        endless.endheaders()
        for _ in range(megabytes):
            endless.send(b"100000\r\n" + bytes(2**20) + b"\r\n")
        assert endless.getresponse().status == status


@pytest.mark.parametrize("is_first_request", [True, False])
def test_headers_without_end_are_refused(client, is_first_request):
    endless = client()
    if not is_first_request:
        assert endless.ask("SELECT 1 AS one").getresponse().read()
    with pytest.raises(ConnectionError):  # noqa: PT012
        endless.send(b"GET /health HTTP/1.1\r\nX-Long: ")
        for _ in range(1000):
            endless.send(b"x" * 2**16)


@pytest.mark.slow
def test_the_workbench_shows_that_a_query_waits_and_then_runs_and_cancels_it(server, developer, open_page):
    page, session = open_page(server.url), signed_in(developer).cookies[settings.SESSION_COOKIE_NAME]
    name = f"akili-{server.url.rpartition(':')[2]}-session"
    page.context.add_cookies([{"name": name, "value": session.value, "url": server.url}])
    page.goto(f"/workbench?sql={RUNAWAY_SQL}")
    with slot(developer, "query", products=["sales.orders"]), slot(developer, "download", products=["sales.shops"]):
        page.get_by_role("button", name="Run").click()
        expect(page.locator("#query-state")).to_contain_text("Waiting")
    expect(page.locator("#query-state")).to_contain_text("Running")
    wait_until(server.computing)

    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#cancelled")).to_be_visible()
    expect(page.get_by_role("button", name="Run")).to_be_enabled()
    wait_until(lambda: not states(developer) and not server.computing(), timeout=20)


@pytest.mark.slow
def test_a_client_that_stalls_is_cut_off(client, mesh, developer):
    mesh.deploy(product())
    with web_server(CLIENT_TIMEOUT_SECONDS=2, DOWNLOAD_BUFFER_MB=0) as impatient:
        silent, uploader = client(impatient), client(impatient)
        uploader.begin_upload(UPLOADS, bytes(2**20))
        answer = client(impatient).ask(ENDLESS_SQL, "csv").getresponse()
        wait_until(lambda: not states(developer) and not impatient.computing())
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            answer.read()
        assert (silent.sock.recv(1), uploader.sock.recv(1)) == (b"", b"")


@pytest.mark.slow
def test_a_download_gives_up_its_slot_at_its_time_limit_even_while_its_client_keeps_it_waiting(client, developer):
    with web_server(DOWNLOAD_TIMEOUT_SECONDS=8, CLIENT_TIMEOUT_SECONDS=600, DOWNLOAD_BUFFER_MB=0) as strict:
        runaway = client(strict).ask(RUNAWAY_SQL, "csv").getresponse()
        assert (runaway.status, "time limit of 8 s" in json.load(runaway)["detail"]) == (422, True)
        answer = client(strict).ask(ENDLESS_SQL, "csv").getresponse()
        wait_until(lambda: not states(developer))
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            answer.read()
