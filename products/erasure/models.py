from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from products.ingest.models import Suppression
from products.registry.models import Product
from tenants.models import Member, TenantModel


class Step(models.TextChoices):
    """In the order in which they are done. Each can be cut short and repeated."""

    LAKE = "lake", "Rewrite stored inputs and snapshots"
    REBUILD = "rebuild", "Rebuild what the key cannot be followed into"
    STORES = "stores", "Reload the stores"
    SCRATCH = "scratch", "Clear caches and scratch files"
    COPIES = "copies", "Remove the other copies"
    DONE = "done"


class Erasure(TenantModel):
    """A request to erase a key, and how far it has come. The key itself is never stored."""

    product = models.ForeignKey(Product, models.PROTECT, related_name="erasures")
    suppression = models.ForeignKey(Suppression, models.PROTECT, related_name="erasures")
    reason = models.TextField()
    stated_inputs = models.JSONField(default=dict)  # by input id, the column that the requester says has the key
    confirmed = ArrayField(models.CharField(), default=list)  # names of targets
    requested_by = models.ForeignKey(Member, models.PROTECT, related_name="+")
    requested_at = models.DateTimeField(default=timezone.now)

    step = models.CharField(choices=Step, default=Step.LAKE)
    due_at = models.DateTimeField(default=timezone.now)
    waiting_for = models.TextField(blank=True)
    waiting_since = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    # These are set once the lake is rewritten.
    key_columns = models.JSONField(default=dict)  # by table id. Null for a table whose history is dropped
    tables_to_rebuild = ArrayField(models.BigIntegerField(), default=list)
    stores_erased = ArrayField(models.BigIntegerField(), default=list)
    settled_at = models.DateTimeField(default=timezone.now)  # when rows were last taken out
    receipt = models.JSONField(default=dict)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["suppression"], condition=Q(finished_at=None), name="one_open_erasure")
        ]

    def __str__(self) -> str:
        return f"Erasure {self.pk} from {self.product}"

    def get_absolute_url(self) -> str:
        return reverse("erasure:detail", args=[self.pk])

    @property
    def status(self) -> str:
        return "succeeded" if self.finished_at else "waiting" if self.waiting_for else "running"
