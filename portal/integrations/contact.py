"""Calls to outside systems, and the record of how they went."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Self

import urllib3
from django.conf import settings
from django.utils import timezone

from portal.integrations.models import Contact, Integration

Json = dict[str, Any]

_TIMEOUT = urllib3.Timeout(connect=5, read=20)
_NOTED_EVERY = timedelta(seconds=10)


class Rejected(Exception):
    """The system refuses one thing, and may take others. The message is shown to admins."""


class Unavailable(Rejected):
    """The system takes nothing for now."""


def address_of(integration: Integration) -> str:
    """Blank if it is switched off."""
    return str(getattr(settings, f"{integration.name}_URL"))


def note_success(integration: Integration) -> None:
    now = timezone.now()
    fresh = Contact.objects.filter(integration=integration, down_since=None, worked_at__gt=now - _NOTED_EVERY)
    if not fresh.exists():
        Contact.objects.update_or_create(integration=integration, defaults={"worked_at": now, "down_since": None})


def note_failure(integration: Integration, error: Rejected) -> None:
    contact, _ = Contact.objects.get_or_create(integration=integration)
    contact.failed_at, contact.error = timezone.now(), str(error)
    contact.down_since = (contact.down_since or contact.failed_at) if isinstance(error, Unavailable) else None
    contact.save()


@dataclass
class Server:
    """A JSON API behind a bearer token."""

    integration: Integration
    token: str = field(repr=False)
    _pool: urllib3.PoolManager = field(default_factory=lambda: urllib3.PoolManager(retries=False, timeout=_TIMEOUT))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.clear()

    def call(
        self, method: str, path: str, body: object = None, *, tolerating: Collection[int] = ()
    ) -> urllib3.BaseHTTPResponse:
        name = self.integration.label
        headers = {"Content-Type": "application/json-patch+json" if method == "PATCH" else "application/json"}
        headers |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            response = self._pool.request(method, address_of(self.integration) + path, json=body, headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise Unavailable(f"{name} does not answer: {error}") from None
        if response.status < 300 or response.status in tolerating:
            return response
        # The answer is left out, since it may quote a schema that has been restricted by the time it is read.
        message = f"{name} answered {response.status} to {method} {path.partition('?')[0]}".rstrip() + "."
        raise (Unavailable if response.status in (401, 429, 502, 503, 504) else Rejected)(message)
