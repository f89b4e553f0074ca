import pgtrigger
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone

from tenants.correlation import correlation_id
from tenants.models.people import Member
from tenants.models.tenant import TenantModel


class AuditEntry(TenantModel):
    """A change, or a read of confidential or restricted data. The database refuses to alter or remove one."""

    at = models.DateTimeField(default=timezone.now)
    action = models.CharField()
    actor = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+", db_index=False)  # none: a worker
    subject_type = models.CharField()
    subject_id = models.CharField()
    subject = models.CharField()  # its name at the time
    details = models.JSONField(encoder=DjangoJSONEncoder)
    correlation_id = models.CharField(default=correlation_id)

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "-id"]),
            models.Index(fields=["tenant", "action", "-id"]),
            models.Index(fields=["actor", "-id"]),
            models.Index(fields=["subject_type", "subject_id", "-id"]),
        ]
        triggers = [
            pgtrigger.Protect(name="entries_never_change", operation=pgtrigger.Update | pgtrigger.Delete),
            pgtrigger.Trigger(
                name="entries_all_stay",
                when=pgtrigger.Before,
                operation=pgtrigger.Truncate,
                level=pgtrigger.Statement,
                func="RAISE EXCEPTION 'The audit log cannot be truncated';",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.subject}"
