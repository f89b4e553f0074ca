"""Sandbox job set-up shared by runs, previews and dry runs."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import pyarrow as pa
from django.conf import settings
from pyiceberg.io.pyarrow import PyArrowFileIO

from engine.compute.spark.cluster import SparkCluster
from engine.manifests import Definition
from engine.manifests.arrow import schema_of, to_arrow
from engine.pipeline import BuildRequest, DayRange, LogicError
from products.registry.models import Table
from products.runs.models import Publication
from products.runs.published import days_in
from products.runs.rules.days import invert_window, window_range
from tenants.scoping import current_tenant

_RECENT_RUNS = 14


def sandbox_job(definition: Definition, folder: Path, *, started_at: datetime) -> BuildRequest:
    """A job with the operator's settings and the product's retention, and as yet no inputs."""
    period, spark = definition.product.retention.period, spark_cluster()
    if definition.compute.engine == "spark" and spark is None:
        raise LogicError("The product asks for Spark, and none is set up for this tenant.", "compute.yaml")
    return BuildRequest(
        definition=definition,
        inputs={},
        folder=folder,
        tenant_id=str(current_tenant().pk),
        started_at=started_at,
        keep_after=started_at - period if period else None,
        environments=settings.PYTHON_ENVIRONMENTS,
        disk_quota=settings.SANDBOX_DISK,
        allow_unsandboxed_python=settings.ALLOW_UNSANDBOXED_PYTHON,
        spark=spark,
    )


def spark_cluster() -> SparkCluster | None:
    """The one that the operator has set up for this tenant."""
    tenant = current_tenant()
    if not (url := settings.SPARK_URLS.get(tenant.slug)):
        return None
    io = PyArrowFileIO(settings.LAKE_PROPERTIES)
    scheme, host, path = io.parse_location(f"{settings.SPARK_STAGING}/{tenant.pk.hex}", io.properties)
    return SparkCluster(url, io.fs_by_scheme(scheme, host), path, settings.SPARK_FROM_BYTES)


def assumed_schema(definition: Definition, input_id: str) -> pa.Schema:
    """The shape of a connector input that has never had rows: what it declares, and then the output's columns."""
    declared = getattr(getattr(definition.input(input_id), "ingestion_config", None), "columns", {})
    columns = {name: to_arrow(column_type) for name, column_type in declared.items()}
    others = [field.with_nullable(True) for field in schema_of(definition.output) if field.name not in columns]
    return pa.schema([*columns.items(), *others])


def recent_row_counts(table: Table, definition: Definition) -> list[int]:
    """For `volume_anomaly`. A day is compared with days, and a whole table with whole tables."""
    if not any(check.type == "volume_anomaly" for check in definition.quality.checks):
        return []
    published = Publication.objects.filter(table=table, run__day__isnull=not definition.day_by_day).order_by("-pk")
    return [rows or 0 for rows in published.values_list("run__rows", flat=True)[:_RECENT_RUNS]]


def for_one_day(
    job: BuildRequest, upstreams: Mapping[str, Definition], scratch: Path, day: date | None = None
) -> BuildRequest:
    """A day-by-day product's job, by default for its latest day that has input rows. `upstreams` are by input id."""
    zone = job.definition.compute.schedule.zone
    mapped = {
        each.id: (column, each.window)
        for each in job.definition.product_inputs
        if each.window and each.id in upstreams and (column := upstreams[each.id].output.partition_field)
    }
    if day is None:
        # For each input, the first day whose run would read its newest rows.
        latest = [
            window_range(max(days), invert_window(window))[0]
            for input_id, (column, window) in mapped.items()
            if (days := days_in([job.inputs[input_id]], column, zone, scratch))
        ]
        day = min([job.started_at.astimezone(zone).date(), *latest])
    slices = {input_id: DayRange(column, *window_range(day, window)) for input_id, (column, window) in mapped.items()}
    return replace(job, day=day, slices=slices)
