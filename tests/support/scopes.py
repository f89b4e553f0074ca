from contextlib import contextmanager

from django_scopes.state import state


@contextmanager
def no_tenant():
    """Leave the test's tenant, since a real request or task starts in none."""
    before = state.set({"_enabled": True})
    try:
        yield
    finally:
        state.reset(before)
