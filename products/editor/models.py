import json
import uuid
from functools import cached_property
from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone

from products.connections.models import Connection
from products.registry.models import Product
from tenants.models import Member, Team, TenantModel


class Draft(TenantModel):
    """A product's files while they are being written. They need not be valid."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    # A product has one draft, which its developers share. A draft of a new product has no product yet.
    product = models.OneToOneField(Product, models.CASCADE, null=True, related_name="draft")
    based_on = models.CharField(blank=True)  # the product's version when the draft was begun
    files = models.JSONField(default=dict)
    editors = models.JSONField(default=dict)  # by path, the address of whoever last changed it
    revision = models.PositiveIntegerField(default=0)
    # These three are taken from the files at each save, so that lists and access need none parsed.
    name = models.CharField()
    shared_with = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="+")
    digest = models.CharField(db_index=True)
    author = models.ForeignKey(Member, models.CASCADE, related_name="+")
    edited_by = models.ForeignKey(Member, models.CASCADE, related_name="+")
    edited_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("editor:draft", args=[self.pk])


class Sample(TenantModel):
    """A data file for an upload input of a draft. Only the one who added it ever sees its rows."""

    draft = models.ForeignKey(Draft, models.SET_NULL, null=True, related_name="samples")  # without one, it is swept
    input_id = models.CharField()
    name = models.CharField()
    location = models.CharField()
    added_by = models.ForeignKey(Member, models.PROTECT, related_name="+")
    # Set when its draft is deployed as a new product, whose first upload it then becomes.
    first_upload_for = models.ForeignKey(Product, models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["draft", "input_id", "added_by"], name="one_sample_each")]

    def __str__(self) -> str:
        return self.name


class Job(TenantModel):
    """Work on a draft that reads rows, and so is done by a worker."""

    class Kind(models.TextChoices):
        PROPOSAL = "proposal"
        TRIAL = "trial"  # of one check, while it is being filled in

    draft = models.ForeignKey(Draft, models.CASCADE, related_name="jobs")
    kind = models.CharField(choices=Kind)
    actor = models.ForeignKey(Member, models.CASCADE, related_name="+")
    request = models.JSONField()
    # JSON, but as text: rows may hold NaN and NUL, which jsonb refuses.
    answer = models.TextField(blank=True)
    error = models.TextField(blank=True)
    requested_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.kind} of {self.draft}"

    @cached_property
    def result(self) -> dict[str, Any]:
        return dict(json.loads(self.answer or "{}"))


class TableImport(TenantModel):
    """Several tables of a connection, which a worker makes into products."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    connection = models.ForeignKey(Connection, models.CASCADE, related_name="+")
    actor = models.ForeignKey(Member, models.CASCADE, related_name="+")
    request = models.JSONField()
    tables_read = models.PositiveIntegerField(default=0)
    answer = models.TextField(blank=True)  # JSON, as text, since it may quote a NUL
    error = models.TextField(blank=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Tables of {self.connection}"

    def get_absolute_url(self) -> str:
        return reverse("editor:table_import", args=[self.pk])

    @cached_property
    def result(self) -> dict[str, Any]:
        return dict(json.loads(self.answer or "{}"))

    @property
    def problems(self) -> list[tuple[str, str]]:
        return list(self.result.get("problems", {}).items())
