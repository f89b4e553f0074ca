"""Trying one check of a draft on real rows, while it is being filled in."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from django.db import transaction

from engine.manifests import Definition, Files, parse
from products.access.actions import open_table
from products.connections.models import UPLOADS, Connection
from products.deploys.planning.validation import check_folders
from products.editor.models import Draft, Job
from products.editor.queries import bindings_in, samples_of
from products.ingest import storage
from products.ingest.browsing import open_source_for_reading
from products.registry.models import Binding, Product, Table
from products.runs.dry_runs import dry_run
from tenants.errors import Invalid
from tenants.models import Member


@transaction.atomic
def request_trial(draft: Draft, files: Files, check: int, *, actor: Member) -> Job:
    """Try one check of files that are not saved yet. `check` is its place in the list."""
    draft.jobs.filter(kind=Job.Kind.TRIAL, actor=actor).delete()
    return Job.objects.create(draft=draft, kind=Job.Kind.TRIAL, actor=actor, request={"files": files, "check": check})


def run_trial(job: Job, scratch: Path) -> str:
    draft, actor = job.draft, job.actor
    [proposal] = check_folders([job.request["files"]], actor=actor, editing=draft.product)
    parsed, bindings = parse(job.request["files"]), bindings_in(proposal)
    definition, bound = parsed.definition, {binding.name for binding in bindings}
    # Not every error stands in the way: a version that is too low is no reason not to look at the rows.
    if not (definition and {*definition.references, *(each.id for each in definition.inputs)} <= bound):
        problem = next(problem for problem in (*parsed.problems, *proposal.problems) if problem.severity == "error")
        raise Invalid(f"Mend this first. {problem}")

    checks = (definition.quality.checks[job.request["check"]],)
    definition = replace(definition, quality=definition.quality.model_copy(update={"checks": checks}))
    if published := _table_with_its_rows(draft, definition):
        bindings = [each for each in bindings if each.kind == Binding.Kind.REFERENCE]
    upstreams = {binding.name: binding.upstream for binding in bindings if binding.upstream}
    samples = {} if published else samples_of(draft, actor, proposal.reading)
    files = {input_id: storage.local_copy(sample.location, scratch) for input_id, sample in samples.items()}

    def replaced() -> bool:
        return not Job.objects.filter(pk=job.pk).exists()

    outcome = dry_run(
        definition, actor=actor, upstreams=upstreams, files=files, published=published, should_stop=replaced
    )
    read = {
        "products": [table.product_id for table in (*upstreams.values(), published) if table],
        "connections": [each.connection_id for each in bindings if each.connection_id and each.name not in files],
        "published": bool(published),
    }
    return json.dumps({**asdict(outcome), **read}, default=str)


def _table_with_its_rows(draft: Draft, definition: Definition) -> Table | None:
    """The live table, if the draft would make the same rows, and its check reads no input."""

    def recipe(each: Definition) -> object:
        return each.inputs, each.logic, [(column.name, column.type) for column in each.output.columns]

    table = draft.product.table if draft.product else None
    reads_inputs = any(check.type == "custom_sql" for check in definition.quality.checks)
    return (
        table
        if table and table.snapshot_id and not reads_inputs and recipe(table.definition) == recipe(definition)
        else None
    )


def last_trial(draft: Draft, *, actor: Member) -> Job | None:
    """Return the member's last trial. Raises if they have since lost access to any of its inputs."""
    job = draft.jobs.filter(kind=Job.Kind.TRIAL, actor=actor).last()
    read = job.result if job else {}
    for product in Product.objects.filter(pk__in=read.get("products", [])):
        open_table(actor, product, via="dry_run").require_same_policy(read.get("policies", {}).get(str(product.pk)))
    for connection in Connection.objects.filter(pk__in=read.get("connections", [])).exclude(name=UPLOADS):
        open_source_for_reading(actor, connection, via="dry_run")
    return job
