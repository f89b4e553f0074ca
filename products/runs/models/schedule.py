from datetime import date, datetime
from zoneinfo import ZoneInfo

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from products.registry.models import Table
from products.runs.models.run import Status
from tenants.models import TenantModel


class Schedule(TenantModel):
    """When a table runs, copied from its live version so that a sweep or a cascade reads no manifest."""

    class Type(models.TextChoices):
        CRON = "cron"
        EVENT = "event"
        MANUAL = "manual"

    table = models.OneToOneField(Table, models.CASCADE, related_name="schedule")
    type = models.CharField(choices=Type)
    expression = models.CharField(blank=True)
    timezone = models.CharField()
    next_tick_at = models.DateTimeField(null=True)

    day_by_day = models.BooleanField()
    zoned_days = models.BooleanField()  # its days are cut from timestamps, so they depend on the zone
    windows = models.JSONField(default=dict)  # mapped input: [first, last] day, counted from the run's
    consumed = models.JSONField(default=dict)  # mapped input: [table, snapshot] whose changed days have been queued
    policies = models.JSONField(default=dict, db_default={})  # input: a digest of the masks and filters they were for

    declared_freshness = models.DurationField(null=True)
    freshness_limit = models.DurationField(null=True)  # in force for the current snapshot; None is "no SLA"

    class Meta:
        indexes = [models.Index(fields=["tenant", "next_tick_at"], condition=Q(type="cron"), name="cron_schedules")]

    def __str__(self) -> str:
        return f"Schedule of {self.table}"

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()


class DayStatus(TenantModel):
    """The outcome of the last run of a table, or of one of its days. Skipped and cancelled runs do not count."""

    table = models.ForeignKey(Table, models.CASCADE, related_name="day_statuses", db_index=False)
    day = models.DateField(null=True)
    status = models.CharField(choices=Status, blank=True)
    rows = models.BigIntegerField(default=0)  # as published
    skipped_inputs = ArrayField(models.CharField(), default=list)
    pending = models.BooleanField(default=False)  # the day has input that no run consumed, so any trigger runs it

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["table", "day"], nulls_distinct=False, name="one_status_for_a_day")
        ]

    def __str__(self) -> str:
        return f"{self.table} {self.day or ''}".strip()


class RunPause(TenantModel):
    """While an erasure rewrites a table, none of its runs starts. They stay queued."""

    table = models.OneToOneField(Table, models.CASCADE, primary_key=True, related_name="+")

    def __str__(self) -> str:
        return f"Pause of {self.table}"
