from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from products.registry.models import Product
from tenants.models import Member, Team, TenantModel


class DerivedColumn(TenantModel):
    """A column that was computed from a masked column of an input, which the product read unmasked.

    It outlives the logic, because old snapshots keep those values. It ends with a clearance, or with the source's mask.
    """

    product = models.ForeignKey(Product, models.CASCADE, related_name="derived_columns")
    column = models.CharField(blank=True)  # empty for the product's logs and messages
    source = models.ForeignKey(Product, models.CASCADE, related_name="+")
    source_column = models.CharField()
    is_copy = models.BooleanField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["product", "column", "source", "source_column", "is_copy"], name="one_row_for_a_derived_column"
            )
        ]

    def __str__(self) -> str:
        return f"{self.product}.{self.column} from {self.source}.{self.source_column}"


class Clearance(TenantModel):
    """A team's consent that some columns, as this very logic computes them from its masked ones, need no mask."""

    class State(models.TextChoices):
        PENDING = "pending"
        ACTIVE = "active"
        DENIED = "denied"
        REVOKED = "revoked"
        REPLACED = "replaced"  # by a request for other logic

    source = models.ForeignKey(Product, models.PROTECT, related_name="+")
    source_columns = ArrayField(models.CharField())
    consumer = models.CharField(db_index=True)  # a full name, since the product may not be deployed yet
    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="+")  # that asked
    columns = models.JSONField()  # the reason for each
    logic = models.TextField()
    state = models.CharField(choices=State, default=State.PENDING)
    requested_by = models.ForeignKey(Member, models.PROTECT, related_name="+")
    requested_at = models.DateTimeField(default=timezone.now)
    decided_by = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")
    decided_at = models.DateTimeField(null=True)
    note = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{', '.join(self.columns)} of {self.consumer}"

    @property
    def is_open(self) -> bool:
        return self.state in (self.State.PENDING, self.State.ACTIVE)

    @property
    def reasons(self) -> list[tuple[str, str]]:
        return sorted(self.columns.items())

    @property
    def language(self) -> str:
        return "python" if self.logic.startswith("# ") else "sql"
