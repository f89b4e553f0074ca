from django.db import models

from products.registry.models import Table
from tenants.models import TenantModel


class Link(TenantModel):
    """One live table reading another, for as long as it did. Bindings keep only the present."""

    table = models.ForeignKey(Table, models.CASCADE, related_name="+")
    upstream = models.ForeignKey(Table, models.CASCADE, related_name="+")
    since = models.DateTimeField()
    until = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.table} reads {self.upstream}"
