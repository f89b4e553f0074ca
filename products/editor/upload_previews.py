"""A file that waits on the upload page while its sender is told what it would do."""

import json
from dataclasses import asdict
from datetime import timedelta

import duckdb
from django.db import transaction
from django.utils import timezone

from engine.manifests import FileUploadInput
from engine.sources.errors import InputRejected
from engine.workspace import Workspace
from products.access.actions import open_table
from products.editor.questions import Question
from products.ingest import storage
from products.ingest.actions import SavedFile
from products.ingest.models import InputState, UploadPreview
from products.ingest.queries import state_of
from products.ingest.upload_effects import UploadTrial
from products.registry.models import Product, Table
from products.registry.queries import bindings_of
from products.runs.actions import UploadResult, submit_upload, upload_target
from products.runs.dry_runs import dry_run
from tenants.errors import Forbidden, NotFound, first_or_not_found
from tenants.models import Member

_KEPT_FOR = timedelta(hours=1)
_MOST_ROWS_TRIED = 1_000_000  # beyond this, the run's own checks come about as soon
_GONE = "That file is no longer waiting: it was loaded or cancelled, or an hour has passed."


def get_preview(member: Member, product: Product, pk: int) -> UploadPreview:
    """Only its sender sees it, and only while they may read what it was compared with."""
    own = UploadPreview.objects.filter(pk=pk, product=product, sent_by=member).select_related("product")
    preview = first_or_not_found(own, _GONE)
    for read in Product.objects.filter(pk__in=preview.result.get("products", [])):
        digest = None if read == product else preview.result.get("policies", {}).get(str(read.pk))
        open_table(member, read, via="upload preview").require_same_policy(digest)
    return preview


def target_of(preview: UploadPreview) -> tuple[Table, InputState]:
    table = upload_target(preview.product, preview.input_id, actor=preview.sent_by)
    return table, state_of(table, preview.input_id)


def refresh(preview: UploadPreview) -> bool:
    """Make it due if it is new, or if a deploy or another file has come since. Returns whether it did."""
    table, state = target_of(preview)
    basis = f"{table.version_id} {state.snapshot_id} {state.resets}"
    if is_outdated := preview.basis != basis:
        preview.basis, preview.answer, preview.started_at, preview.ended_at = basis, "", None, None
        UploadPreview.objects.filter(pk=preview.pk).update(basis=basis, answer="", started_at=None, ended_at=None)
    return is_outdated


def compute(preview: UploadPreview, work: Workspace) -> str:
    """The preview's answer, as JSON."""
    table, state = target_of(preview)
    input = state.declarations[0]
    assert isinstance(input, FileUploadInput)
    view = open_table(preview.sent_by, preview.product, via="upload preview", required=False)
    is_compared = view.may_see_values and state.snapshot_id
    stored = view.stored_input(state, state.snapshot_id).scan(work.folder) if is_compared else None
    answer: dict[str, object] = {"products": [preview.product_id] if is_compared else []}
    path, trial = storage.local_copy(preview.location, work.folder), UploadTrial(state, stored, work)
    try:
        effect = trial.effect_of(path)
    except InputRejected as problem:
        config, expected = input.ingestion_config, [each.name for each in table.definition.output.columns]
        question = Question.about(problem, path, config.format, config, work.folder, [*config.columns, *expected])
        return json.dumps(answer | {"error": str(problem), "question": asdict(question)})
    answer["effect"] = asdict(effect)
    if view.may_see_values and not effect.is_rejected and (state.row_count or 0) + trial.row_count <= _MOST_ROWS_TRIED:
        answer |= _try_run(preview, table, trial)
    return json.dumps(answer)


def _try_run(preview: UploadPreview, table: Table, trial: UploadTrial) -> dict[str, object]:
    """Nothing, where a dry run would see only a sample or a day, or the sender may not read the other inputs."""
    definition = table.definition
    if definition.day_by_day or definition.connector_inputs != definition.upload_inputs:
        return {}
    upstreams = {binding.name: binding.upstream for binding in bindings_of(table) if binding.upstream}
    try:
        rows = {preview.input_id: trial.rows_after()}
        outcome = dry_run(definition, actor=preview.sent_by, upstreams=upstreams, rows=rows)
    except (Forbidden, duckdb.DataError):
        return {}
    failed = [{"name": r.name, "message": r.message, "blocks": r.blocks} for r in outcome.results if not r.passed]
    stops = bool(outcome.error) or any(result.blocks for result in outcome.results)
    return {
        "run": {"rows": outcome.row_count, "error": outcome.error, "failed": failed, "stops": stops},
        "products": [preview.product_id, *(each.product_id for each in upstreams.values())],
        "policies": outcome.policies,
    }


@transaction.atomic
def confirm(preview: UploadPreview, *, actor: Member) -> UploadResult:
    table, _ = target_of(preview)
    if not UploadPreview.objects.filter(pk=preview.pk).delete()[0]:
        raise NotFound(_GONE)
    return submit_upload(table, preview.input_id, SavedFile(preview.name, preview.location, preview.size), actor=actor)


def cancel(preview: UploadPreview) -> None:
    if UploadPreview.objects.filter(pk=preview.pk).delete()[0]:  # or else it was confirmed, and a run needs the file
        storage.delete(preview.location)


def cancel_expired() -> None:
    for preview in UploadPreview.objects.filter(sent_at__lt=timezone.now() - _KEPT_FOR):
        cancel(preview)
