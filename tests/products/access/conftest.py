import pytest

from tenants.models import Role
from tests.support.people import make_member


@pytest.fixture
def analyst(tenant):
    return make_member(Role.DEVELOPER, "analysts")


@pytest.fixture
def analysts(analyst):
    return analyst.teams.get()


@pytest.fixture
def marketer(tenant):
    return make_member(Role.DEVELOPER, "marketing")
