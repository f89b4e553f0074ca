import uuid
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone

from tenants.correlation import correlation_id
from tenants.models.people import Member
from tenants.models.tenant import TenantModel


class Event(TenantModel):
    """Something that happened, written in the transaction that made it happen."""

    event_id = models.UUIDField(default=uuid.uuid4, unique=True)
    type = models.CharField()
    actor = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")
    payload = models.JSONField(encoder=DjangoJSONEncoder)
    correlation_id = models.CharField(default=correlation_id)
    occurred_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["tenant", "-id"]), models.Index(fields=["tenant", "type", "-id"])]

    def __str__(self) -> str:
        return self.type

    @property
    def envelope(self) -> dict[str, Any]:
        """The event as it leaves the portal, by the API or otherwise."""
        return {
            "event_id": str(self.event_id),
            "event_type": self.type,
            "tenant_id": str(self.tenant_id),
            "correlation_id": self.correlation_id,
            "timestamp": self.occurred_at.isoformat().replace("+00:00", "Z"),
            "payload": self.payload,
        }


class Delivery(TenantModel):
    """An event that one consumer has yet to take. The row is deleted once it has."""

    event = models.ForeignKey(Event, models.CASCADE, related_name="deliveries")
    consumer = models.CharField()
    due_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["consumer", "due_at"])]

    def __str__(self) -> str:
        return f"{self.event} for {self.consumer}"
