from django.db import models
from django.urls import reverse
from django.utils import timezone

from engine.plugins import PluginError
from engine.sources.connectors import SOURCES, Connector
from engine.sources.steps import Step
from tenants.classification import Classification
from tenants.models import Team
from tenants.models.secrets import SecretHolder

UPLOADS = "uploads"


class Connection(SecretHolder):
    """An outside system that products may read from."""

    class Health(models.TextChoices):
        UNKNOWN = "unknown"
        HEALTHY = "healthy"
        DOWN = "down"

    name = models.SlugField(max_length=63)
    connector_type = models.CharField()
    config = models.JSONField(default=dict)  # without its secrets
    secrets_changed_at = models.DateTimeField(null=True)
    classification = models.CharField(choices=Classification, default=Classification.INTERNAL)
    teams = models.ManyToManyField(Team, related_name="connections", blank=True)
    all_teams = models.BooleanField(default=False)  # instead of `teams`. With neither, no team may use it
    health = models.CharField(choices=Health, default=Health.UNKNOWN)
    health_message = models.TextField(blank=True)
    health_steps = models.JSONField(default=list)  # of its last test
    checked_at = models.DateTimeField(null=True)
    next_request_at = models.DateTimeField(null=True)  # the earliest time that its rate limit allows
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_connection_for_a_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("connections:detail", args=[self.name])

    def is_open_to(self, team_id: int) -> bool:
        return self.all_teams or any(team.pk == team_id for team in self.teams.all())

    @property
    def kind(self) -> type[Connector]:
        """Without its plug-in, the base class: that has no settings and no strategies."""
        return Connector if self.plugin_problem else SOURCES.load(self.connector_type)

    @property
    def plugin_problem(self) -> str:
        """Why its source plug-in cannot be used, if it cannot."""
        try:
            kind = SOURCES.load(self.connector_type)
        except PluginError as error:
            return str(error)
        if command := kind.how_to_install():
            return f"The driver for {kind.label} is not installed. An operator can add it, and restart: {command}"
        return ""

    @property
    def steps(self) -> list[Step]:
        return [Step(**step) for step in self.health_steps]

    @property
    def is_ready_for_cdc(self) -> bool:
        return any((step.name, step.status) == ("capture", "passed") for step in self.steps)

    @property
    def label(self) -> str:
        return self.kind.label or self.connector_type

    @property
    def is_browsable(self) -> bool:
        return self.kind.browsable

    @property
    def has_tables(self) -> bool:
        """Whether the wizard can make products of what it lists."""
        return self.kind.browsable and "incremental" in self.kind.strategies

    @property
    def is_built_in(self) -> bool:
        return self.connector_type == UPLOADS
