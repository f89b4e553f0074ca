"""The history of everything that decides access. Triggers write it, so no code can make a change that it misses."""

import pgtrigger
from django.contrib.postgres.fields import ArrayField
from django.db import models

from products.registry.models import Product
from tenants.models import AuditEntry, Member, TenantModel


class AccessChange(TenantModel):
    """From `at` on, a tenant, member, team membership, product or grant was in this state."""

    class Kind(models.TextChoices):
        TENANT = "tenant"  # active, suspended or archived
        MEMBER = "member"  # invited, active or removed
        MEMBERSHIP = "membership"  # joined or left
        PRODUCT = "product"  # the state is its level, and the team is its owner
        GRANT = "grant"  # one of `Grant.State`, for the member or the team

    at = models.DateTimeField()
    kind = models.CharField(choices=Kind)
    state = models.CharField()
    product = models.ForeignKey(Product, models.PROTECT, null=True, related_name="+")
    member = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+", db_index=False)
    # No foreign keys: teams are deleted, and 0.1.0 deleted their grants with them.
    team_id = models.BigIntegerField(null=True)
    team_slug = models.CharField(blank=True, db_default="")
    grant_id = models.BigIntegerField(null=True)
    expires_at = models.DateTimeField(null=True)
    unmask = ArrayField(models.CharField(), db_default=[])
    row_filter = models.TextField(blank=True, db_default="")
    # Worked out from the audit log, for the time before the triggers existed.
    rebuilt = models.BooleanField(db_default=False)
    rebuilt_from = models.ForeignKey(AuditEntry, models.PROTECT, null=True, related_name="+", db_index=False)

    class Meta:
        indexes = [models.Index(fields=["tenant", "kind", "at"])]
        triggers = [
            pgtrigger.Protect(name="changes_never_change", operation=pgtrigger.Update | pgtrigger.Delete),
            pgtrigger.Trigger(
                name="changes_all_stay",
                when=pgtrigger.Before,
                operation=pgtrigger.Truncate,
                level=pgtrigger.Statement,
                func="RAISE EXCEPTION 'The access history cannot be truncated';",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.state} at {self.at}"


# Evaluated once per transaction, so its changes share a timestamp and no intermediate state is recorded.
_COMMIT_TIME = """coalesce(
    nullif(current_setting('akili.commit_time', true), ''),
    set_config('akili.commit_time', clock_timestamp()::text, true)
)::timestamptz"""


def record_changes(kind: AccessChange.Kind, operation: pgtrigger.Operations, **columns: str) -> pgtrigger.Trigger:
    """A trigger that writes an `AccessChange` at commit, which is when a change starts to hold.

    `columns` are SQL expressions, in which `{row}` is the changed row. An update that alters none of them is skipped.
    """
    values = ", ".join(columns.values())
    return pgtrigger.Trigger(
        name="record_access_change",
        when=pgtrigger.After,
        timing=pgtrigger.Deferred,
        operation=operation,
        func=f"""
            IF TG_OP <> 'UPDATE' OR ({values.format(row="OLD")}) IS DISTINCT FROM ({values.format(row="NEW")}) THEN
                INSERT INTO access_accesschange (at, kind, {", ".join(columns)})
                VALUES ({_COMMIT_TIME}, '{kind}', {values.format(row="(coalesce(NEW, OLD))")});
            END IF;
            RETURN NULL;
        """,
    )


def slug_of_team(column: str) -> str:
    """An expression for `record_changes`. It is empty once the team is deleted."""
    return f"coalesce((SELECT slug FROM tenants_team WHERE id = {{row}}.{column}), '')"
