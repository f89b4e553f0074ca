import pytest
from django.utils import timezone

from products.erasure import actions
from products.erasure.models import Erasure
from products.erasure.tasks import advance_erasure


@pytest.fixture
def settle(work):
    """Does what the sweep would for an erasure that waits, a few times at most. Returns it as it then is."""

    def settle(erasure, tries=5):
        for _ in range(tries):
            Erasure.objects.update(due_at=timezone.now())
            advance_erasure(erasure.tenant_id)
            work()
            erasure.refresh_from_db()
            if erasure.finished_at:
                break
        return erasure

    return settle


@pytest.fixture
def ask(developer):
    """Requests an erasure, and confirms whatever its dry run lists."""

    def ask(product, column, value, *, actor=developer, **inputs):
        key = actions.Key(column, str(value), inputs)
        confirm = actions.preview(product, key, actor=actor).to_confirm
        return actions.request_erasure(product, key, reason="Ticket 7", confirm=confirm, actor=actor)

    return ask


@pytest.fixture
def erase(ask, settle):
    def erase(*key, **options):
        erasure = settle(ask(*key, **options))
        assert erasure.finished_at, erasure.waiting_for
        return erasure

    return erase
