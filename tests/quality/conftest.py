import pytest
import time_machine
from django.utils import timezone

from tests.support.products import check, product


@pytest.fixture
def clock():
    with time_machine.travel(timezone.now(), tick=True) as traveller:
        yield traveller


@pytest.fixture
def orders(mesh):
    """Blocks above 100, and warns above 10."""
    checks = [
        check("range", "sane", column="amount", max=100),
        check("range", "usual", "warn", column="amount", max=10),
    ]
    return mesh.deploy(product("orders", checks=checks))
