import pytest

from portal.local.postgres import create_database
from tests.faults.invariants import Reader
from tests.faults.rig import Rig
from tests.faults.trials import recover


@pytest.fixture(scope="module")
def rigs():
    """The one that is running, if any."""
    running = []
    yield running
    for rig in running:
        rig.close()


@pytest.fixture
def rig(rigs, postgres, tmp_path_factory, request):
    """Tests share a stack. One that fails may have damaged it, so the next gets a new one."""
    failures = request.session.testsfailed
    if rigs and rigs[0].failures_before != failures:
        rigs.pop().close()
    if not rigs:
        folder = tmp_path_factory.mktemp("faults")
        create_database(postgres, folder.name)
        rigs.append(rig := Rig(folder, f"{postgres.rpartition('/')[0]}/{folder.name}"))
        rig.failures_before = failures
        rig.start()
        assert recover(rig) == [], rig.stack.log
    return rigs[0]


@pytest.fixture
def reader(rig):
    with Reader(rig) as reader:
        yield reader
