import json
import os
import shutil
import signal
import sys
from contextlib import contextmanager

import pytest

from portal.celery import app
from portal.local.child import Child
from products.registry.lake import lake
from products.runs.models import Run
from products.runs.tasks import sweep_runs
from tests.engine.lake.test_object_storage import s3  # noqa: F401
from tests.support.products import check, product, upload_input
from tests.support.servers import running
from tests.support.waiting import until
from tests.support.web import Api


@pytest.fixture
def on_s3(s3, db, settings):  # noqa: F811
    """The variables that put a process's lake in the bucket, as this one's now is."""
    lake().close()  # an earlier test may have left it connected
    keys = {"s3.access-key-id": "test", "s3.secret-access-key": "test"}
    settings.LAKE_PROPERTIES = {"s3.endpoint": s3.meta.endpoint_url, "s3.region": "us-east-1", **keys}
    settings.LAKE_WAREHOUSE, settings.UPLOAD_LOCATION = "s3://lake/akili", "s3://lake/akili/uploads"
    lake.cache_clear()
    yield {"AKILI_LAKE_WAREHOUSE": "s3://lake/akili", "AKILI_LAKE_PROPERTIES": json.dumps(settings.LAKE_PROPERTIES)}
    lake().close()
    lake.cache_clear()


@contextmanager
def worker_in(home, variables):
    """A real worker with a folder of its own, which goes when it does."""
    home.mkdir()
    name = f"{home.name}@test"
    command = [sys.executable, "-m", "celery", "--app=portal.celery", "--quiet", "worker", f"--hostname={name}"]
    command += ["--queues=control,data", "--concurrency=1", "--without-mingle", "--without-gossip"]
    own = {"AKILI_HOME": str(home), "TMPDIR": str(home), "DJANGO_SETTINGS_MODULE": "portal.settings"}

    def answers():
        return bool(app.control.ping([name], timeout=0.3))

    with running(Child(home.name, command, {**os.environ, **variables, **own}, answers, signal.SIGKILL)):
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
        until(lambda: sweep_runs() or not Run.objects.filter(finished_at=None).exists(), patience=240)
        until(lambda: all(each["state"] != "behind" for each in api.data("/products/doubled/stores")))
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

    assert not Run.objects.filter(failures__gt=0).exists()
    assert not list((settings.HOME / "lake").rglob(f"*{mesh.actor.tenant_id.hex}*"))
