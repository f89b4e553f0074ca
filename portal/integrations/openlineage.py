"""Runs as OpenLineage events (spec 2-0-2)."""

from collections.abc import Iterator
from datetime import datetime
from uuid import uuid5

from django.conf import settings

from portal.integrations import disclosure
from portal.integrations.contact import Json, Server
from portal.integrations.errands import errand
from portal.integrations.models import Integration
from portal.integrations.naming import full_name
from products.registry.models import Binding, Table
from products.registry.queries import bindings_of
from products.runs.models import CheckResult, Run, Status
from tenants.scoping import current_tenant

_SPEC = "https://openlineage.io/spec"
_FACET_VERSIONS = {
    "ColumnLineageDatasetFacet": "1-2-0",
    "DataQualityAssertionsDatasetFacet": "1-1-0",
    "SchemaDatasetFacet": "1-2-0",
}
_ENDINGS: dict[str, str] = {Status.SUCCEEDED: "COMPLETE", Status.CHECK_FAILED: "FAIL", Status.FAILED: "FAIL"}


@errand(Integration.OPENLINEAGE)
def report_run(run_id: int) -> None:
    with Server(Integration.OPENLINEAGE, settings.OPENLINEAGE_API_KEY) as server:
        for event in events_of(Run.objects.select_related("table__product", "version").get(pk=run_id)):
            server.call("POST", "", event)


def events_of(run: Run) -> Iterator[Json]:
    """The start and the end of a run that has ended, and those of its checks."""
    assert run.finished_at
    table, started_at = run.table, run.started_at or run.finished_at
    table.version = run.version  # a deploy may have come since
    read = {pin.input for pin in run.pins if pin.snapshot_id is not None}
    inputs = [each for each in bindings_of(table) if each.kind == Binding.Kind.INPUT and each.name in read]
    datasets = {"inputs": [_input(each) for each in inputs], "outputs": [_output(table, inputs)]}
    yield _event(run, full_name(table), "START", started_at) | datasets
    yield _event(run, full_name(table), _ENDINGS.get(run.status, "ABORT"), run.finished_at) | datasets

    # The standard puts assertions on what a job reads, so the checks are a job that reads the product.
    if verdicts := disclosure.verdicts_of(run):
        job = f"{full_name(table)}.checks"
        facet = _facet("DataQualityAssertionsDatasetFacet", assertions=[_assertion(run, each) for each in verdicts])
        judged = _dataset(table) | {"inputFacets": {"dataQualityAssertions": facet}}
        ending = "FAIL" if run.status == Status.CHECK_FAILED else "COMPLETE"
        yield _event(run, job, "START", started_at) | {"inputs": [_dataset(table)]}
        yield _event(run, job, ending, run.finished_at) | {"inputs": [judged]}


def _event(run: Run, job: str, type: str, at: datetime) -> Json:
    return {
        "eventType": type,
        "eventTime": at.isoformat(),
        "producer": settings.PUBLIC_URL,
        "schemaURL": f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent",
        # The same each time, so that an event that is sent twice is one run.
        "run": {"runId": str(uuid5(run.tenant_id, f"{job} {run.pk}"))},
        "job": {"namespace": _namespace(), "name": job},
    }


def _namespace() -> str:
    return f"akili://{current_tenant().slug}"


def _dataset(table: Table) -> Json:
    return {"namespace": _namespace(), "name": full_name(table)}


def _input(binding: Binding) -> Json:
    if binding.upstream:
        return _dataset(binding.upstream)
    return {"namespace": f"{_namespace()}/{binding.connection}", "name": f"{full_name(binding.table)}.{binding.name}"}


def _output(table: Table, inputs: list[Binding]) -> Json:
    facets = {}
    if columns := disclosure.columns_of(table):
        fields = [{"name": each.name, "type": str(each.type), "description": each.description} for each in columns]
        facets["schema"] = _facet("SchemaDatasetFacet", fields=fields)
    lineage = {
        name: {"inputFields": [_input(binding) | {"field": column} for binding, column in sources]}
        for name, sources in disclosure.column_sources(table, inputs).items()
        if sources
    }
    if lineage:
        facets["columnLineage"] = _facet("ColumnLineageDatasetFacet", fields=lineage)
    return _dataset(table) | {"facets": facets}


def _assertion(run: Run, verdict: CheckResult) -> Json:
    declared = next((check for check in run.version.definition.quality.checks if check.name == verdict.name), None)
    column = getattr(getattr(declared, "config", None), "column", None)
    said = {"assertion": verdict.type, "name": verdict.name, "success": verdict.passed, "severity": verdict.severity}
    return said | ({"column": column} if column else {})


def _facet(name: str, **fields: object) -> Json:
    schema = f"{_SPEC}/facets/{_FACET_VERSIONS[name]}/{name}.json#/$defs/{name}"
    return {"_producer": settings.PUBLIC_URL, "_schemaURL": schema, **fields}
