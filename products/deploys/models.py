import uuid
from datetime import timedelta
from functools import cached_property

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse
from django.utils import timezone

from products.deploys.report import PlanReport
from products.registry.models import Product
from tenants.models import Member, Team, TenantModel


class Registration(TenantModel):
    """The files for a product's next deploy. They are not a Version yet, so their number can still be reused."""

    product = models.OneToOneField(Product, models.CASCADE, related_name="registration")
    number = models.CharField()
    files = models.JSONField()
    digest = models.CharField()
    registered_by = models.ForeignKey(Member, models.PROTECT, related_name="+")
    registered_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.product} {self.number}"


class ProductFolder(TenantModel):
    """The folder that a product was last deployed from, so that a plan can tell when it is gone."""

    product = models.OneToOneField(Product, models.CASCADE, related_name="+")
    repository = models.CharField()
    path = models.CharField()

    def __str__(self) -> str:
        return self.path


class Plan(TenantModel):
    """What deploying some folders would do, as it was shown to the one who asked."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    folders = models.JSONField()
    sources = models.JSONField(default=dict)  # a `PlanSources`
    shown = models.JSONField()
    # The registry state that the plan depends on, by subject. The plan is stale once any of it changes.
    fingerprint = models.JSONField()
    origin = models.CharField(blank=True)  # the page on which the files can be changed
    made_by = models.ForeignKey(Member, models.PROTECT, related_name="+")
    made_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return self.report.title

    def get_absolute_url(self) -> str:
        return reverse("deploys:plan", args=[self.pk])

    @cached_property
    def report(self) -> PlanReport:
        return PlanReport.model_validate(self.shown)


class Deployment(TenantModel):
    """A plan being carried out. All of its steps are one transaction."""

    class Status(models.TextChoices):
        AWAITING_APPROVAL = "awaiting_approval"
        REJECTED = "rejected"
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"

    class Step(models.TextChoices):
        CHECK = "check", "Check that the plan still holds"
        VERSIONS = "versions", "Add versions, bind inputs and apply access"
        CONSUMERS = "consumers", "Tell consumers"
        STORES = "stores", "Provision stores"
        SEARCH = "search", "Update search and lineage"
        RUNS = "runs", "Set schedules and queue runs"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    plan = models.OneToOneField(Plan, models.CASCADE, related_name="deployment")
    overrides = ArrayField(models.CharField(), default=list)  # the codes of errors that the deployer accepted
    runs_products = models.BooleanField(default=False)  # whatever their schedules
    run_ids = ArrayField(models.BigIntegerField(), default=list)
    not_run = ArrayField(models.CharField(), default=list)  # a sentence for each product that could not be run
    products_shown = ArrayField(models.BigIntegerField(), default=list)  # an approver must be able to see their schemas
    status = models.CharField(choices=Status, default=Status.QUEUED)
    step = models.CharField(choices=Step, default=Step.CHECK)
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
    requested_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["requested_at"], condition=models.Q(ended_at=None), name="open_deployments")]

    def __str__(self) -> str:
        return f"the deployment of {self.plan}"

    def get_absolute_url(self) -> str:
        return reverse("deploys:deployment", args=[self.pk])

    @property
    def duration(self) -> timedelta:
        return (self.ended_at or timezone.now()) - self.requested_at

    @property
    def waiting_for(self) -> list[str]:
        return sorted(each.team.slug for each in self.approvals.all() if not each.given_by_id)

    @property
    def steps(self) -> list[tuple[str, str]]:
        """Each step's title and state."""
        before, at, after = {
            "running": ("done", "running", "pending"),
            "succeeded": ("done", "done", "done"),
            "failed": ("undone", "failed", "pending"),
        }.get(self.status, ("pending", "pending", "pending"))
        reached = self.Step.values.index(self.step)
        states = [before] * reached + [at] + [after] * (len(self.Step.values) - reached - 1)
        return list(zip(map(str, self.Step.labels), states, strict=True))


class Approval(TenantModel):
    """A team's consent to one deployment. Neither its plan nor its overrides can change, so it is consent to those."""

    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="approvals")
    team = models.ForeignKey(Team, models.CASCADE, related_name="+")
    given_by = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")
    given_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["deployment", "team"], name="one_deploy_approval_for_a_team")]

    def __str__(self) -> str:
        return f"the approval of {self.team}"
