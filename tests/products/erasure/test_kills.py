import os
import signal
import subprocess
import sys

import pytest
from django.utils import timezone

from products.erasure.models import Erasure
from tests.products.erasure.test_erasing import ID, NAME, STORES, by_city, csv, history_of, of_others, people
from tests.products.erasure.traces import traces_of

# In the order in which an erasure comes to them.
BEFORE_THE_REBUILD = [
    "products.runs.copies.erase_copied_values",
    "engine.lake.batch_writer.stage",
    "engine.lake.commit.Commit.add_edition",
    "engine.lake.erasing.erase",
    "engine.lake.storage.TableStorage.delete",
    "products.erasure.steps.erase_from_input",
    "products.erasure.outputs._purge",
    "products.erasure.steps.rebuild_table",
]
AFTER_THE_REBUILD = [
    "engine.lake.erasing.erase_deleted",
    "products.erasure.outputs.drop_history",
    "engine.stores.lookup.history.erase_keys",
    "engine.stores.realtime.store.Realtime._load",
    "products.erasure.steps.remove_begun_before",
    "products.discovery.profiles.mark_outdated",
    "products.serving.copies.rewrite_files",
    "products.erasure.steps.record_audit_entry",
]


def kill_after(target, erasure):
    Erasure.objects.update(due_at=timezone.now())
    command = [sys.executable, "-m", "tests.products.erasure.dying_worker", str(erasure.tenant_id), target]
    died = subprocess.run(command, env={**os.environ, "DJANGO_SETTINGS_MODULE": "portal.settings"}, check=False)
    erasure.refresh_from_db()
    assert (died.returncode, erasure.finished_at) == (-signal.SIGKILL, None), target


@pytest.mark.slow
def test_a_worker_killed_at_each_step_never_reports_done_and_the_next_leaves_no_trace(mesh, ask, settle):
    mesh.deploy(people(endpoints=STORES), by_city())
    source = mesh["people"]
    for city in ("Oslo", "Bern"):
        source.upload(csv(city))
    history, erasure = history_of(source), ask(source.product, "id", ID)

    for target in BEFORE_THE_REBUILD + AFTER_THE_REBUILD:
        kill_after(target, erasure)
        assert of_others(history_of(source)) == of_others(history)
        mesh.work(queues=["runs"])

    assert settle(erasure).finished_at
    assert traces_of(ID, NAME) == []
    assert history_of(source) == of_others(history)
    assert source.upload(csv("Riga")).rows == 12
    assert traces_of(ID, NAME) == []
