import json
import re
from functools import cached_property
from itertools import chain
from typing import Any
from uuid import uuid4

from django.db import models
from django.urls import reverse
from django.utils import timezone

from engine.manifests import ConnectorInput
from engine.sources.findings import Finding, describe
from engine.sources.identity import epoch_of
from engine.sources.loads import TopicMessage
from products.connections.models import Connection
from products.registry.models import Product, Table
from products.registry.queries import table_of, tables
from tenants.models import Member, TenantModel
from tenants.models.secrets import SecretHolder


class InputState(TenantModel):
    """The rows stored for one source of a product, and how far it has been read. Its majors share them.

    The position is committed with the rows, in the lake. This row follows that commit, and is put right from
    it after a crash. Only a position that moved without any rows is here alone.
    """

    product = models.ForeignKey(Product, models.CASCADE, related_name="input_states")
    input_id = models.CharField()
    source = models.CharField()  # this and the next are fingerprints, from `engine.sources.identity`
    write_rule = models.CharField()
    lake_name = models.CharField()
    dropped_at = models.DateTimeField(null=True)  # when a deploy left it with no reader

    resets = models.PositiveIntegerField(default=0)
    # Identifies the source and the number of resets. A position is valid only within its epoch.
    epoch = models.CharField(blank=True)
    position = models.JSONField(null=True)
    head_id = models.BigIntegerField(null=True)  # the last commit, which may be part of an unfinished load
    snapshot_id = models.BigIntegerField(null=True)  # the last whole one: what logic reads
    row_count = models.BigIntegerField(null=True)
    columns = models.JSONField(default=list)  # the names and types of the last accepted batch

    lag = models.BigIntegerField(null=True)
    lagging_since = models.DateTimeField(null=True)
    watched_at = models.DateTimeField(null=True)
    watch_error = models.TextField(blank=True)
    announced_at = models.DateTimeField(null=True)  # when unread changes were last reported

    def __str__(self) -> str:
        return f"{self.input_id} of {self.product}"

    @cached_property
    def tables(self) -> list[Table]:
        """The live majors that read it, newest first."""
        return list(tables().filter(input_readers__state=self, live=True).order_by("-major"))

    @property
    def table(self) -> Table:
        """Its newest live reader, or else the last major that read it."""
        ended = tables().filter(input_readers__state=self).order_by("-major")
        return self.tables[0] if self.tables else ended.first() or table_of(self.product)

    @property
    def declarations(self) -> list[ConnectorInput]:
        """The input as each of `tables` declares it."""
        declared = (each for table in self.tables for each in table.definition.connector_inputs)
        return [each for each in declared if each.id == self.input_id]

    def has_rows_of(self, input: ConnectorInput) -> bool:
        """Whether rows are stored, and no reset has come since."""
        return self.snapshot_id is not None and self.epoch == epoch_of(input, self.resets)

    @property
    def source_name(self) -> str:
        """What the input's default consumer group is called. In release 0.1.0, so was a slot of its own."""
        return f"akili_{self.tenant_id.hex[:16]}_{self.pk}"


class InputReader(TenantModel):
    """A major that reads a stored input. It reports each batch once, whichever major's run fetched it."""

    state = models.ForeignKey(InputState, models.CASCADE, related_name="readers")
    table = models.ForeignKey(Table, models.CASCADE, related_name="input_readers")
    run_id = models.CharField(blank=True)  # its last run to read the input
    batch_before_run_id = models.BigIntegerField(default=0)  # so that a retry of that run finds the same batches
    last_batch_id = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["table", "state"], name="one_reader_for_a_major")]

    def __str__(self) -> str:
        return f"{self.state.input_id} of {self.table}"

    def batches_for(self, run_id: str) -> models.QuerySet["Batch"]:
        """Those that no earlier run of this major has seen."""
        return self.state.batches.filter(pk__gt=self._seen_before(run_id))

    def mark_seen(self, run_id: str, last_batch_id: int) -> None:
        seen = {"batch_before_run_id": self._seen_before(run_id), "last_batch_id": last_batch_id}
        InputReader.objects.filter(pk=self.pk).update(run_id=run_id, **seen)

    def _seen_before(self, run_id: str) -> int:
        return self.batch_before_run_id if run_id == self.run_id else self.last_batch_id


class Upload(TenantModel):
    """A file on its way in. The file itself is kept only while it may still be read."""

    class Status(models.TextChoices):
        PENDING = "pending"
        ACCEPTED = "accepted"
        REJECTED = "rejected"
        WITHDRAWN = "withdrawn"

    state = models.ForeignKey(InputState, models.CASCADE, related_name="uploads")
    # Majors that cannot share an input each get an upload of the same file.
    file_id = models.UUIDField(default=uuid4, db_index=True)
    name = models.CharField()
    size = models.BigIntegerField()
    sha256 = models.CharField(blank=True, db_default="")  # by which a seed is known to be the same file
    location = models.CharField(blank=True)
    uploaded_by = models.ForeignKey(Member, models.PROTECT, related_name="+")
    uploaded_at = models.DateTimeField(default=timezone.now)
    status = models.CharField(choices=Status, default=Status.PENDING)
    error = models.TextField(blank=True)  # may quote the file
    run_id = models.CharField(blank=True)
    snapshot_before = models.BigIntegerField(null=True)  # what withdrawing it goes back to

    class Meta:
        indexes = [models.Index(fields=["state", "status"])]

    def __str__(self) -> str:
        return self.name


class UploadPreview(TenantModel):
    """A file from the upload page. It becomes an Upload once its sender has seen what it would do."""

    product = models.ForeignKey(Product, models.CASCADE, related_name="+")
    input_id = models.CharField()
    name = models.CharField()
    size = models.BigIntegerField()
    location = models.CharField()
    sent_by = models.ForeignKey(Member, models.CASCADE, related_name="+")
    sent_at = models.DateTimeField(default=timezone.now)
    basis = models.CharField(blank=True)  # the version and the stored rows that the answer is for
    answer = models.TextField(blank=True)  # JSON, as text, since it may quote a NUL
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("editor:upload_preview", args=[self.product.domain, self.product.name, self.pk])

    @property
    def result(self) -> dict[str, Any]:
        return dict(json.loads(self.answer or "{}"))


class Batch(TenantModel):
    """One reading of a source, or one uploaded file."""

    class Status(models.TextChoices):
        RUNNING = "running"
        ACCEPTED = "accepted"
        REJECTED = "rejected"
        FAILED = "failed"

    class Resolution(models.TextChoices):
        """What a developer chose to do about a rejected batch's findings."""

        WAIVED = "waived"  # the next batch may have the same ones
        MAPPED = "mapped"  # a deploy maps the new column names to the old

    state = models.ForeignKey(InputState, models.CASCADE, related_name="batches")
    run_id = models.CharField()
    upload = models.ForeignKey(Upload, models.SET_NULL, null=True, related_name="batches")
    status = models.CharField(choices=Status, default=Status.RUNNING)
    rows = models.BigIntegerField(default=0)
    expected_rows = models.BigIntegerField(null=True)
    position = models.JSONField(null=True)
    fitness = models.JSONField(default=list)
    findings = models.JSONField(default=list)  # changed columns, and what the batch would have erased
    resolution = models.CharField(choices=Resolution, blank=True)
    notes = models.JSONField(default=list)
    error = models.TextField(blank=True)  # may quote the source
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "batches"

    def __str__(self) -> str:
        return f"Batch {self.pk} of {self.state}"

    @property
    def parsed_findings(self) -> list[Finding]:
        return [Finding(**each) for each in self.findings]

    @property
    def described_findings(self) -> list[str]:
        """Why the guards rejected it, without the ways out in its `error`, which lapse with the next batch."""
        return describe(self.parsed_findings) if any(each.rejects for each in self.parsed_findings) else []


class DeadLetter(TenantModel):
    """A topic's message that could not become a row."""

    MOST_BYTES = 2**20 + 2**10  # just past the largest message that a broker takes by default

    class Status(models.TextChoices):
        OPEN = "open"
        REPLAYING = "replaying"
        REPLAYED = "replayed"
        ACKNOWLEDGED = "acknowledged"

    state = models.ForeignKey(InputState, models.CASCADE, related_name="dead_letters")
    epoch = models.CharField()  # the input's, when it met the message
    partition = models.IntegerField()
    offset = models.BigIntegerField()
    value = models.BinaryField()
    cause = models.TextField()
    received_at = models.DateTimeField(default=timezone.now)
    status = models.CharField(choices=Status, default=Status.OPEN)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["state", "partition", "offset"], name="one_letter_a_message")]

    def __str__(self) -> str:
        return f"Offset {self.offset} of partition {self.partition}"

    @property
    def text(self) -> str:
        return bytes(self.value).decode(errors="backslashreplace").replace("\0", "\\x00")

    @property
    def editable_text(self) -> str:
        """Empty if a page's text box could not give it back unharmed."""
        return self.text if len(self.value) < 2**14 and self.text.encode() == bytes(self.value) else ""

    @property
    def message(self) -> TopicMessage:
        return TopicMessage(self.partition, self.offset, bytes(self.value))


class SharedSlot(TenantModel):
    """A connection's replication slot. The row is written first, so that no slot is ever left untracked."""

    connection = models.OneToOneField(Connection, models.PROTECT, related_name="slot")
    name = models.CharField()  # of its publication too
    lsn = models.BigIntegerField(null=True)  # this and the next are those of a `SlotRecord`
    confirmed = models.BigIntegerField(default=0)
    polled_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class Capture(TenantModel):
    """A cdc input's place in its connection's slot."""

    state = models.ForeignKey(InputState, models.PROTECT, related_name="captures")
    connection = models.ForeignKey(Connection, models.PROTECT, related_name="captures")
    table_oid = models.BigIntegerField(null=True)
    keeps_rows = models.BooleanField(default=True)
    token = models.CharField(blank=True)  # this and the next two are those of a `Subscription`
    since = models.BigIntegerField(default=0)
    lapse = models.CharField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["state", "connection"], name="one_slot_at_a_source")]

    def __str__(self) -> str:
        return str(self.state)


class KeptChanges(TenantModel):
    """Changes that have left the slot, and that an input has yet to load. They hold the source's rows."""

    capture = models.ForeignKey(Capture, models.CASCADE, related_name="kept")
    lsn = models.BigIntegerField(default=0)  # they all committed before this
    messages = models.BinaryField()
    size = models.BigIntegerField()
    kept_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "kept changes"

    def __str__(self) -> str:
        return f"Changes for {self.capture}"


class SuppressionSecret(SecretHolder):
    """What a tenant's erased keys are hashed with. It is random, so that no rotation of a setting lets them back in."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="one_suppression_secret")]

    def __str__(self) -> str:
        return f"Suppression secret of {self.tenant}"


class Suppression(TenantModel):
    """An erased key, which a product's inputs may not bring in again."""

    product = models.ForeignKey(Product, models.PROTECT, related_name="suppressions", db_index=False)
    column = models.CharField()  # of the output
    digest = models.CharField()
    length = models.PositiveIntegerField()
    is_integer = models.BooleanField()
    expressions = models.JSONField(default=dict)  # by input id, the SQL that gave a row's key when it was erased

    class Meta:
        constraints = [models.UniqueConstraint(fields=["product", "column", "digest"], name="one_suppression_a_key")]

    def __str__(self) -> str:
        return f"An erased {self.column} of {self.product}"

    @property
    def columns(self) -> set[str]:
        """The names that the key has, in the output and in the inputs."""
        return {self.column, *re.findall(r'"([^"]+)"', " ".join(chain(*self.expressions.values())).lower())}
