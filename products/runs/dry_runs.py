"""Runs one definition and its checks, to try a check or an upload. Unlike a preview, it keeps no rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from engine.checks import CheckResult
from engine.manifests import ConnectorInput, Definition
from engine.pipeline import BuildRequest, ComputeError, build, fixtures
from engine.rows import Rows
from engine.sources.errors import InputUnavailable, SourceError
from engine.workspace import Workspace, workspace
from products.access.actions import TableView, open_tables
from products.ingest.previews import open_stored_input, sample_source, stored_input_for
from products.ingest.suppression import without_suppressed
from products.registry.models import Table
from products.runs.jobs import assumed_schema, for_one_day, recent_row_counts, sandbox_job
from tenants.models import Member

SOURCE_ROWS = 10_000
_PUBLISHED = "{output}"  # no input can have this id


@dataclass(frozen=True, kw_only=True)
class DryRun:
    row_count: int = 0
    results: list[CheckResult] = field(default_factory=list)
    error: str = ""
    policies: dict[str, str] = field(default_factory=dict)  # by product id, a digest of what the actor saw of it


def dry_run(
    definition: Definition,
    *,
    actor: Member,
    upstreams: Mapping[str, Table],
    files: Mapping[str, Path] | None = None,
    rows: Mapping[str, Rows] | None = None,
    published: Table | None = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> DryRun:
    """`upstreams` are by input id or reference, and `files` or `rows` stand in for inputs. Raises only if denied.

    A day-by-day product is tried on its latest day that has input rows.
    With `published`, the logic is not run, and the checks are tried on that table's rows.
    """
    views = open_tables(actor, {**upstreams, _PUBLISHED: published} if published else upstreams, via="dry_run")
    outcome = partial(DryRun, policies={str(view.product.pk): view.policy.digest for view in views.values()})
    with workspace(settings.RUN_STAGING) as work:
        try:
            if published:
                job = _checks_job(definition, views, work)
            else:
                given = tuple(each for each in definition.inputs if each.id in (files or {}))
                inputs = fixtures.read_inputs(work, replace(definition, inputs=given), files or {})
                job = _build_job(definition, actor, views, {**inputs, **(rows or {})}, work)
            built = build(replace(job, should_stop=should_stop))
        except ComputeError as error:
            return outcome(error=error.message)
        except (SourceError, fixtures.FixtureError) as error:
            return outcome(error=str(error).replace(f"{work.folder}/", ""))
        return outcome(row_count=built.row_count, results=built.results)


def _build_job(
    definition: Definition, actor: Member, views: Mapping[str, TableView], inputs: dict[str, Rows], work: Workspace
) -> BuildRequest:
    published = {name: view.scan(work.folder) for name, view in views.items()}
    for each in definition.inputs:
        if each.id in inputs:
            continue
        if isinstance(each, ConnectorInput):
            inputs[each.id] = connector_rows(definition, each, actor, work.folder)
        elif each.id in views and (views[each.id].published.snapshot_id or each.optional or each.fallback == "skip"):
            inputs[each.id] = published[each.id]
        else:
            raise InputUnavailable(f"The input {each.id} has not published yet.")
    job = replace(
        sandbox_job(definition, work.folder / "build", started_at=timezone.now()),
        inputs=without_suppressed(definition, inputs, work.folder),
        references={name: published[name] for name in definition.references if name in published},
    )
    upstreams = {name: view.table.definition for name, view in views.items()}
    return for_one_day(job, upstreams, work.folder) if definition.day_by_day else job


def _checks_job(definition: Definition, views: Mapping[str, TableView], work: Workspace) -> BuildRequest:
    return replace(
        sandbox_job(definition, work.folder / "build", started_at=timezone.now()),
        restored=views[_PUBLISHED].scan(work.folder),
        references={name: views[name].scan(work.folder) for name in definition.references},
        recent_row_counts=recent_row_counts(views[_PUBLISHED].table, definition),
    )


def connector_rows(definition: Definition, declared: ConnectorInput, actor: Member, scratch: Path) -> Rows:
    """What is stored for the input, or else a sample of its source."""
    if state := stored_input_for(definition, declared):
        return open_stored_input(state, actor=actor).scan(scratch)
    try:
        return sample_source(definition, declared, actor=actor, scratch=scratch, limit=SOURCE_ROWS)
    except InputUnavailable:
        if declared.optional:
            return Rows((), assumed_schema(definition, declared.id))
        raise
