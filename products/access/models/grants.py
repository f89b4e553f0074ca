import pgtrigger
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils import timezone

from engine.policy import Scope
from products.access.models.changes import AccessChange, record_changes, slug_of_team
from products.registry.models import Product
from tenants.models import Member, Team, TenantModel

Reader = Team | Member


class Grant(TenantModel):
    """A team's or one member's access to a product, from the request for it until its end. It is never deleted."""

    class State(models.TextChoices):
        PENDING = "pending"  # some approval is still open
        ACTIVE = "active"
        DENIED = "denied"
        REVOKED = "revoked"
        REPLACED = "replaced"  # by one with another expiry
        EXPIRED = "expired"

    product = models.ForeignKey(Product, models.PROTECT, related_name="grants")
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="grants")
    deleted_team = models.CharField(blank=True, default="")  # the slug, in place of `team`, once that is deleted
    member = models.ForeignKey(Member, models.PROTECT, null=True, related_name="grants")
    state = models.CharField(choices=State, default=State.PENDING)
    reason = models.TextField(blank=True)
    unmask = ArrayField(models.CharField(), default=list, db_default=[])  # the masked columns that it opens
    row_filter = models.TextField(blank=True, default="", db_default="")  # a SQL condition; empty for every row
    # Made by the portal, for the owning team or the deployer, when the product first needed a grant.
    first = models.BooleanField(default=False)
    requested_by = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")
    requested_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    ended_by = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")
    ended_at = models.DateTimeField(null=True)
    end_note = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=(Q(deleted_team="") & (Q(team=None) ^ Q(member=None)))
                | (~Q(deleted_team="") & Q(team=None, member=None, ended_at__isnull=False)),
                name="a_grant_has_one_reader",
            ),
        ]
        indexes = [models.Index(fields=["expires_at"], condition=Q(ended_at=None), name="grants_due_to_expire")]
        triggers = [
            pgtrigger.Protect(name="grants_all_stay", operation=pgtrigger.Delete),
            record_changes(
                AccessChange.Kind.GRANT,
                pgtrigger.Insert | pgtrigger.Update,
                tenant_id="{row}.tenant_id",
                grant_id="{row}.id",
                product_id="{row}.product_id",
                member_id="{row}.member_id",
                team_id="{row}.team_id",
                team_slug=slug_of_team("team_id"),
                state="{row}.state",
                expires_at="{row}.expires_at",
                unmask="{row}.unmask",
                row_filter="{row}.row_filter",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.product.full_name} for {self.reader}"

    @property
    def reader(self) -> Reader:
        """A deleted team is given as an unsaved one, which has only its slug."""
        return self.team or self.member or Team(slug=self.deleted_team)

    @property
    def scope(self) -> Scope:
        return Scope(tuple(self.unmask), self.row_filter)

    @property
    def team_slug(self) -> str | None:
        return self.team.slug if self.team else self.deleted_team or None

    @property
    def status(self) -> str:
        lapsed = self.expires_at is not None and self.expires_at <= timezone.now()
        return self.State.EXPIRED if lapsed and not self.ended_at else self.state

    @property
    def waiting_for(self) -> list[str]:
        """The teams that have yet to approve."""
        missing = (approval for approval in self.approvals.all() if approval.given_at is None)
        return sorted({approval.product.owner.slug for approval in missing}) if self.is_open else []

    @property
    def approved_by(self) -> list[str]:
        return sorted({approval.given_by.email for approval in self.approvals.all() if approval.given_by})

    @property
    def is_open(self) -> bool:
        return self.status in (self.State.PENDING, self.State.ACTIVE)


class Approval(TenantModel):
    """The consent that a grant needs from the owner of `product`: its own, or a sensitive one that it derives from."""

    grant = models.ForeignKey(Grant, models.CASCADE, related_name="approvals")
    product = models.ForeignKey(Product, models.PROTECT, related_name="+")
    given_at = models.DateTimeField(null=True)
    # Null if the approval was implied by another grant.
    given_by = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["grant", "product"], name="one_approval_for_a_product")]

    def __str__(self) -> str:
        return f"{self.product.owner} on {self.grant}"


class Derivation(TenantModel):
    """Records that `product` has read `source`. It outlives the binding, because old snapshots keep those rows."""

    product = models.ForeignKey(Product, models.CASCADE, related_name="+")
    source = models.ForeignKey(Product, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["product", "source"], name="one_derivation_for_a_pair")]

    def __str__(self) -> str:
        return f"{self.product} from {self.source}"
