import re
from functools import cached_property

import pgtrigger
from django.db import models
from django.urls import reverse
from django.utils import timezone

from engine.manifests import Definition, load
from engine.manifests.rendered import Rendered
from products.connections.models import Connection
from tenants.classification import Classification
from tenants.models import Member, Team, TenantModel


class Product(TenantModel):
    class Lifecycle(models.TextChoices):
        REGISTERED = "registered"  # registered but never deployed, so it has no table
        LIVE = "live"
        PAUSED = "paused"
        DEPRECATED = "deprecated"
        RETIRED = "retired"

    domain = models.SlugField(max_length=63)
    name = models.SlugField(max_length=63)
    # Among products of the same name, a name without a domain resolves to the lowest rank.
    name_rank = models.PositiveIntegerField(default=0)
    owner = models.ForeignKey(Team, models.PROTECT, related_name="products")
    description = models.TextField()
    # The level in force. It is above the manifest's when an input was raised later.
    classification = models.CharField(choices=Classification)
    # The masks in force, by column: those of every live major, of dropped columns, and those inherited from inputs.
    masks = models.JSONField(default=dict, db_default={})
    reads_masked = models.BooleanField(default=False, db_default=False)  # it has read an input's masked column unmasked
    lifecycle = models.CharField(choices=Lifecycle, default=Lifecycle.REGISTERED)
    lifecycle_since = models.DateTimeField(default=timezone.now)
    pause_reason = models.TextField(blank=True)
    # Kept apart from the lifecycle, so that a deprecated product is still one after a pause.
    deprecation_notice = models.TextField(blank=True)
    # The table of the newest major. Readers get it once it has published: see `queries.table_to_read`.
    table = models.OneToOneField("Table", models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name", "domain"], name="one_product_for_a_name")]
        indexes = [
            models.Index(fields=["tenant", "classification"]),
            models.Index(fields=["tenant", "domain"], name="products_of_a_domain"),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("pages:product", args=[self.domain, self.name])

    @property
    def full_name(self) -> str:
        return f"{self.domain}.{self.name}"

    @property
    def is_running(self) -> bool:
        return self.lifecycle in RUNNING

    @property
    def status(self) -> str:
        """One word for the product: how its data is doing, unless it is not running at all."""
        return self.table.data_status if self.is_running and self.table else self.lifecycle


RUNNING = (Product.Lifecycle.LIVE, Product.Lifecycle.DEPRECATED)


class Version(TenantModel):
    """A product's files as they were deployed. The database refuses any change to them."""

    product = models.ForeignKey(Product, models.PROTECT, related_name="versions")
    number = models.CharField()
    files = models.JSONField()
    # What its templates gave. It is kept so that no later Jinja can change it, and no reader waits for a sandbox.
    renderings = models.JSONField(db_default={}, default=dict)
    digest = models.CharField()
    is_rollback = models.BooleanField(default=False)  # an earlier version, deployed again under its number
    # Of git, as the deployer's command stated it. It ends in -dirty if the files differed from it.
    commit = models.CharField(blank=True, default="", db_default="")
    deployed_by = models.ForeignKey(Member, models.PROTECT, related_name="+")
    deployed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["product", "number"], condition=models.Q(is_rollback=False), name="one_version_for_a_number"
            )
        ]
        triggers = [pgtrigger.Protect(name="versions_never_change", operation=pgtrigger.Update | pgtrigger.Delete)]

    def __str__(self) -> str:
        return f"{self.product} {self.number}"

    @property
    def short_commit(self) -> str:
        return re.sub(r"(?<=^\w{8})\w+", "", self.commit)

    @cached_property
    def definition(self) -> Definition:
        return load(self.files, {key: Rendered(it["sql"], tuple(it["lines"])) for key, it in self.renderings.items()})


class Table(TenantModel):
    """One major of a product: its live version, and the snapshot that readers get."""

    class Health(models.TextChoices):
        EMPTY = "empty"  # nothing was published yet
        PUBLISHED = "published"
        DEGRADED = "degraded"  # published, with an input skipped
        STALE = "stale"  # a run above it has failed since it published
        FAILED = "failed"
        CHECK_FAILED = "check_failed"
        SKIPPED = "skipped"  # blocked by a failed check above it

    product = models.ForeignKey(Product, models.PROTECT, related_name="tables")
    major = models.PositiveIntegerField()
    version = models.ForeignKey(Version, models.PROTECT, related_name="+")
    # Replaces the version's deployer until the next deploy.
    handed_to = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")
    health = models.CharField(choices=Health, default=Health.EMPTY)
    health_since = models.DateTimeField(default=timezone.now)
    snapshot_id = models.BigIntegerField(null=True)
    published_at = models.DateTimeField(null=True)
    fresh_at = models.DateTimeField(null=True)  # the last publish for which a source was read or a file came
    stale_at = models.DateTimeField(null=True)  # when its freshness limit runs out
    row_count = models.BigIntegerField(null=True)
    filling = models.BooleanField(default=False)  # it has published some of its first days, and more are due
    retires_at = models.DateTimeField(null=True)  # set once a newer major is live
    notice_due_at = models.DateTimeField(null=True)  # when its consumers are next told of that day
    # Held rows were released at some time. Reads of other tables need not look for releases.
    has_releases = models.BooleanField(default=False, db_default=False)
    live = models.BooleanField(default=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["product", "major"], name="one_table_for_a_major")]
        indexes = [
            models.Index(fields=["retires_at"], condition=models.Q(live=True), name="tables_due_to_retire"),
            models.Index(
                fields=["tenant", "stale_at"], condition=models.Q(stale_at__isnull=False), name="tables_with_a_limit"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.product} v{self.major}"

    @property
    def definition(self) -> Definition:
        return self.version.definition

    @property
    def deployer(self) -> Member:
        """Who deployed the live version, or took it over since. A restricted product runs on their access."""
        return self.handed_to or self.version.deployed_by

    @property
    def is_running(self) -> bool:
        return self.live and self.product.is_running

    @property
    def status(self) -> str:
        """`Product.status`, for any one of its majors."""
        if not self.live:
            return Product.Lifecycle.RETIRED
        return self.data_status if self.product.is_running else self.product.lifecycle

    @property
    def data_status(self) -> str:
        """Its health, and the one thing that changes with no write: good rows go stale at their limit."""
        return Table.Health.STALE if self.health in FRESH and self.is_overdue else self.health

    @property
    def is_overdue(self) -> bool:
        return self.stale_at is not None and self.stale_at < timezone.now()

    @property
    def has_republished(self) -> bool:
        """Whether its last publish brought nothing newer."""
        return self.fresh_at is not None and self.fresh_at != self.published_at


FRESH = (Table.Health.PUBLISHED, Table.Health.DEGRADED)


class Binding(TenantModel):
    """What an input, or a product that a check refers to, resolved to at deploy."""

    class Kind(models.TextChoices):
        INPUT = "input"
        REFERENCE = "reference"

    table = models.ForeignKey(Table, models.CASCADE, related_name="bindings")
    kind = models.CharField(choices=Kind, default=Kind.INPUT)
    name = models.CharField()  # the input's id, or the check's reference_product
    upstream = models.ForeignKey(Table, models.PROTECT, null=True, related_name="consumers")
    connection = models.ForeignKey(Connection, models.PROTECT, null=True, related_name="bindings")
    version_range = models.CharField(blank=True)
    # Copied from the manifest, so that a graph's edges need none parsed.
    fallback = models.CharField(blank=True)
    optional = models.BooleanField(default=False)
    # False once a forced deploy, or the end of a deprecation window, left the range with no live match.
    available = models.BooleanField(default=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["table", "kind", "name"], name="one_binding_for_a_name")]

    def __str__(self) -> str:
        return f"{self.name} of {self.table}"
