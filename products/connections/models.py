from django.db import models

from tenants.classification import Classification
from tenants.models import Team, TenantModel


class Connection(TenantModel):
    """An outside system that products may read from."""

    name = models.SlugField(max_length=63)
    connector_type = models.CharField()
    classification = models.CharField(choices=Classification, default=Classification.INTERNAL)
    teams = models.ManyToManyField(Team, related_name="connections", blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_connection_for_a_name")]

    def __str__(self) -> str:
        return self.name
