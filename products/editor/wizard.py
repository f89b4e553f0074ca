"""From a file, a table or other products to a draft, with no YAML typed."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from engine.manifests import CLASSIFICATIONS, FileFormat, FileOptions, Files, PartialDefinition
from engine.manifests.editing import value_at
from engine.manifests.problems import InvalidValue
from engine.scaffold.file_options import read_options
from engine.scaffold.from_data import from_file, from_table
from engine.scaffold.from_products import Upstream, from_products
from engine.scaffold.proposal import Entry, ProductIdentity, input_id_of
from engine.scaffold.select_list import picked_columns
from engine.sources.connectors.base import SourceTable
from engine.sources.errors import AmbiguousFile, FileRejected
from engine.sources.files import format_of
from engine.sources.files.excerpt import excerpt
from products.access.actions import require_schema
from products.connections.models import Connection
from products.connections.queries import get_connection
from products.editor import samples
from products.editor.drafts import Edit, save_draft, start_draft
from products.editor.models import Draft, Job
from products.editor.queries import require_author
from products.editor.questions import Question
from products.ingest import storage
from products.ingest.browsing import sample_table
from products.registry.models import Product
from products.registry.queries import table_of
from tenants.errors import Conflict
from tenants.models import Member

SAMPLED_ROWS = 10_000
BRIEF_SAMPLED_ROWS = 1000


def start_from_products(identity: ProductIdentity, products: Sequence[Product], *, actor: Member) -> Draft:
    upstreams = []
    for product in products:
        require_schema(actor, product)
        version = table_of(product).version
        output = version.definition.output.with_masks(product.masks)
        upstreams.append(Upstream(product.name, product.domain, version.number, output))
    identity = _with_highest_classification(identity, (product.classification for product in products))
    return start_draft(from_products(identity, upstreams), actor=actor)


def start_from_file(identity: ProductIdentity, file: UploadedFile[bytes], *, actor: Member) -> Job:
    require_author(actor)
    saved = samples.save(file)
    with transaction.atomic():
        job = _create_proposal_job(identity, actor, options={})
        samples.attach(job.draft, input_id_of(identity), saved, actor=actor)
    return job


@transaction.atomic
def start_from_table(identity: ProductIdentity, connection: Connection, table: SourceTable, *, actor: Member) -> Job:
    identity = _with_highest_classification(identity, [connection.classification])
    return _create_proposal_job(identity, actor, connection=connection.name, table=table.name, key=table.key)


@transaction.atomic
def try_again(failed: Job, options: Mapping[str, object], confirmed: Mapping[str, object] | None = None) -> Job:
    """The same proposal, with what the person says of how their file is written.

    `confirmed` holds `later_files` and `key`. Until it is given, a file's proposal is only shown.
    """
    failed.delete()
    request = {**failed.request, "options": options, "confirmed": confirmed}
    return Job.objects.create(draft=failed.draft, kind=failed.kind, actor=failed.actor, request=request)


def propose(job: Job, scratch: Path) -> tuple[str, str]:
    """The job's answer and error. Unless the draft's files could be written, the answer is a Question as JSON."""
    sample = job.draft.samples.first()
    path = storage.local_copy(sample.location, scratch) if sample else None
    format, confirmed = format_of(sample.name, path) if sample else None, job.request.get("confirmed")
    try:
        if not (path and format):
            files = _from_table(job, scratch)
        elif confirmed:
            files = _from_file(job, path, format, scratch, **confirmed)
        else:
            return json.dumps(asdict(_for_review(job, path, format, scratch))), ""
    except InvalidValue as invalid:
        question = Question(invalid.message, format=format)
        if path and format and invalid.code == "not_a_key":
            question = _for_review(job, path, format, scratch)
        return json.dumps(asdict(question)), f"{invalid.message} {invalid.fix}"
    except FileRejected as problem:
        options = _file_options(job, format) if format else FileOptions()
        return json.dumps(asdict(Question.about(problem, path, format, options, scratch))), str(problem)
    save_draft(job.draft, {path: Edit(None, text) for path, text in files.items()}, actor=job.actor)
    proposed = PartialDefinition(files)
    picked = picked_columns(files["logic/transform.sql"])
    types = {picked[name]: str(each) for name, each in proposed.column_types.items() if name in picked}
    return json.dumps({"types": {each.id: types for each in proposed.inputs}}), ""


def _for_review(job: Job, path: Path, format: FileFormat, scratch: Path) -> Question:
    files = dict(_from_file(job, path, format, scratch))
    if format != "csv":
        return Question(files=files, format=format)
    config = value_at(files, "inputs.yaml", ["inputs", 0, "ingestion_config"])
    lines = excerpt(path, _file_options(job, format), scratch)
    return Question(files=files, format=format, lines=lines, header_row=int(config.get("header_row", 1)))


def _file_options(job: Job, format: FileFormat) -> FileOptions:
    return read_options(job.request["options"], format)


def _from_file(job: Job, path: Path, format: FileFormat, scratch: Path, **confirmed: Any) -> Files:
    identity, options = ProductIdentity(**job.request["identity"]), _file_options(job, format)
    return from_file(identity, path, format=format, options=options, scratch=scratch, ask_timezone=True, **confirmed)


def _from_table(job: Job, scratch: Path) -> Files:
    identity, connection = ProductIdentity(**job.request["identity"]), get_connection(job.request["connection"])
    table = SourceTable(job.request["table"], "table", key=tuple(job.request["key"]))
    return propose_table(identity, connection, table, job.request.get("options", {}), scratch, actor=job.actor)


def propose_table(
    identity: ProductIdentity,
    connection: Connection,
    table: SourceTable,
    options: Entry,
    scratch: Path,
    *,
    actor: Member,
    brief: bool = False,
    capture: bool = False,
) -> Files:
    """The files of a product that copies a table. `options`, `brief` and `capture` are those of `from_table`.

    Raises AmbiguousFile if an option is needed: its `key` is `timezone` or `row_security`.
    """
    whole, limit = "row_security" not in options, BRIEF_SAMPLED_ROWS if brief else SAMPLED_ROWS
    try:
        rows = sample_table(connection, table.name, actor=actor, limit=limit, whole=whole).to_reader()
    except Conflict as refusal:
        if refusal.code != "hidden_rows":
            raise
        message = (
            f"Row-level security may hide rows of {table.name} from the connection's user. "
            "To copy them all, ask for that user to be given BYPASSRLS, and start again."
        )
        raise AmbiguousFile(message, key="row_security", fix="") from None
    return from_table(
        _with_highest_classification(identity, [connection.classification]),
        rows,
        connection=connection.name,
        table=table.name,
        key=table.key,
        scratch=scratch,
        options=options,
        brief=brief,
        capture=capture,
    )


def _create_proposal_job(identity: ProductIdentity, actor: Member, **request: object) -> Job:
    draft = start_draft({}, actor=actor, name=identity.name)
    request["identity"] = asdict(identity)
    return Job.objects.create(draft=draft, kind=Job.Kind.PROPOSAL, actor=actor, request=request)


def _with_highest_classification(identity: ProductIdentity, levels: Iterable[str]) -> ProductIdentity:
    wanted = {identity.classification, *levels}
    return replace(identity, classification=next(level for level in reversed(CLASSIFICATIONS) if level in wanted))
