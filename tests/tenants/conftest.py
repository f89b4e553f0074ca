import pytest


@pytest.fixture
def operator(admin):
    admin.user.is_operator = True
    admin.user.save()
    return admin
