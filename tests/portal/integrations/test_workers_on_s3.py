import json
import os
import shutil
import signal
import sys
from contextlib import contextmanager

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from portal.celery import app
from portal.local.child import ChildProcess
from products.editor.drafts import start_draft
from products.previews.models import Preview
from products.registry.lake import lake
from products.runs.models import Run
from products.runs.tasks import sweep_runs
from tests.engine.lake.test_object_storage import s3  # noqa: F401
from tests.engine.lake.test_rest_catalog import real_catalog
from tests.support.products import check, product, upload_input
from tests.support.servers import running
from tests.support.waiting import wait_until
from tests.support.web import Api, signed_in


def with_our_catalog(s3):  # noqa: F811
    keys = {"s3.access-key-id": "test", "s3.secret-access-key": "test", "s3.region": "us-east-1"}
    places = {"LAKE_WAREHOUSE": "s3://lake/akili", "UPLOAD_LOCATION": "s3://lake/akili/uploads"}
    return places | {"LAKE_PROPERTIES": {"s3.endpoint": s3.meta.endpoint_url, **keys}}


@contextmanager
def use_lake(settings, chosen):
    lake().close()  # an earlier test may have left it connected
    for name, value in chosen.items():
        setattr(settings, name, value)
    lake.cache_clear()
    try:
        yield
    finally:
        lake().close()
        lake.cache_clear()


@pytest.fixture(params=["our catalog", "REST catalog"])
def on_s3(request, db, settings):
    """The variables that put a process's lake in a bucket, as this one's now is."""
    chosen = real_catalog() if request.param == "REST catalog" else with_our_catalog(request.getfixturevalue("s3"))
    with use_lake(settings, chosen):
        yield {f"AKILI_{name}": it if isinstance(it, str) else json.dumps(it) for name, it in chosen.items()}


@contextmanager
def worker_in(home, variables):
    """A real worker with a folder of its own, which goes when it does."""
    home.mkdir()
    name = f"{home.name}@test"
    command = [sys.executable, "-m", "celery", "--app=portal.celery", "--quiet", "worker", f"--hostname={name}"]
    command += ["--queues=control,runs,data", "--concurrency=1", "--without-mingle", "--without-gossip"]
    own = {"AKILI_HOME": str(home), "TMPDIR": str(home), "DJANGO_SETTINGS_MODULE": "portal.settings"}

    def answers():
        return bool(app.control.ping([name], timeout=0.3))

    with running(ChildProcess(home.name, command, {**os.environ, **variables, **own}, answers, signal.SIGKILL)):
        yield
    shutil.rmtree(home)


@pytest.mark.slow
def test_workers_that_share_no_disk_carry_a_chain_through_on_s3(mesh, settings, on_s3, tmp_path):
    checks = [check("range", column="amount", max=100)]
    merged = [upload_input(mode="append", primary_key="id")]
    folders = [
        product("orders", inputs=merged, checks=checks),
        product("doubled", inputs=["orders"], sql="SELECT id, amount * 2 AS amount FROM orders", endpoints=["lookup"]),
    ]
    doubled, api = mesh.deploy(*folders), Api(mesh.actor)

    def settle(rows):
        run = mesh["orders"].upload(f"id,amount\n{rows}", work=False)
        wait_until(lambda: sweep_runs() or not Run.objects.filter(finished_at=None).exists(), timeout=240)
        wait_until(lambda: all(each["state"] != "behind" for each in api.data("/products/doubled/stores")))
        assert api.data("/products/doubled/latest") == api.data("/products/doubled/data", sort="id") == doubled.rows()
        run.refresh_from_db()
        return run.status, [(row["id"], row["amount"]) for row in doubled.rows()]

    with worker_in(tmp_path / "first", on_s3):
        assert settle("1,5\n2,6\n") == ("succeeded", [(1, 10), (2, 12)])
    with worker_in(tmp_path / "second", on_s3):
        assert settle("2,7\n3,8\n") == ("succeeded", [(1, 10), (2, 14), (3, 16)])
        with worker_in(tmp_path / "third", on_s3):
            assert settle("1,900\n") == ("check_failed", [(1, 10), (2, 14), (3, 16)])
            assert settle("1,9\n") == ("succeeded", [(1, 18), (2, 14), (3, 16)])

            assert api.get("/products/doubled/data", format="csv", sort="id").getvalue().split()[1] == b"1,18"

            # The web process keeps the editor's sample, and a worker tries the draft on it.
            draft, client = start_draft(product("tried"), actor=mesh.actor), signed_in(mesh.actor)
            client.post(
                f"/drafts/{draft.pk}/preview", {"sample-rows": SimpleUploadedFile("a.csv", b"id,amount\n1,4321\n")}
            )
            wait_until(lambda: Preview.objects.exclude(ended_at=None).exists(), timeout=120)
            assert "4321" in client.get(f"/drafts/{draft.pk}/preview", headers={"HX-Request": "true"}).text

    assert not Run.objects.filter(failures__gt=0).exists()
    assert not list((settings.HOME / "lake").rglob(f"*{mesh.actor.tenant_id.hex}*"))
