import uuid

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse
from django.utils import timezone

from products.registry.models import Product, Table
from products.runs.models import Status
from tenants.models import Member, TenantModel


class Preview(TenantModel):
    """Changed products and those below them, built on production's rows and published nowhere."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    folders = models.JSONField()  # those that differ from what is live
    seeds = models.JSONField(default=list)  # for each folder, files in base64 by input id
    digest = models.CharField(db_index=True)  # of all the folders given, by which a plan finds its preview
    # These three are for a preview of a draft: its page, its product, and the stored files to try, by input id.
    origin = models.CharField(blank=True)
    editing = models.ForeignKey(Product, models.CASCADE, null=True, related_name="+")
    samples = models.JSONField(default=dict)
    # The ids of the products whose rows it reads. They are recorded before any is read.
    reads = ArrayField(models.BigIntegerField(), default=list)
    error = models.TextField(blank=True)
    made_by = models.ForeignKey(Member, models.CASCADE, related_name="+")
    made_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"preview {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("previews:preview", args=[self.pk])

    @property
    def storage_folder(self) -> str:
        return f"previews/{self.pk.hex}"

    @property
    def files_lock(self) -> str:
        """Held by whoever writes or deletes its files."""
        return f"files of {self}"


class PreviewedProduct(TenantModel):
    """One product of a preview. `outcome_json` and the files hold rows, and are only for its audience."""

    preview = models.ForeignKey(Preview, models.CASCADE, related_name="products")
    domain = models.CharField()
    name = models.CharField()
    version = models.CharField()
    table = models.ForeignKey(Table, models.CASCADE, null=True, related_name="+")  # what it is compared with
    is_edited = models.BooleanField()  # or else it lies below one that is
    status = models.CharField(choices=Status, default=Status.QUEUED)
    summary = models.TextField(blank=True)  # says nothing about any row
    audience_json = models.JSONField(null=True)
    outcome_json = models.TextField(blank=True)  # as text: rows may hold NUL, which jsonb refuses
    files = ArrayField(models.CharField(), null=True)  # the keys of its rows, if it made any table
    arrow_schema = models.BinaryField(null=True)
    day_sql = models.TextField(blank=True)  # if the files hold one day, a condition for that day's rows

    class Meta:
        ordering = ["pk"]  # the order of building

    def __str__(self) -> str:
        return f"{self.domain}.{self.name}"

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])
