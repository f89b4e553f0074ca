"""The files of a run that a blocking check stopped: the rows that it held back, and those that failed.

They are kept beside the uploads, outside every lake table, so no reader, store or sandbox can come across them.
"""

import hashlib
import logging
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from engine import parquet
from engine.lake import TimeRange
from engine.manifests import CONTRACT_CHECK
from engine.manifests.arrow import schema_of
from engine.pipeline import BuildResult
from engine.rows import Part, Rows
from engine.sources.errors import FileRejected
from engine.workspace import workspace
from products.access.actions import TableView
from products.ingest import storage
from products.registry.models import Table
from products.runs.models import Block, Hold, Run
from products.runs.records import HeldRows, KeptPart
from tenants.errors import NotFound

logger = logging.getLogger(__name__)

_FOLDER = "held"
_UNRECORDED_GRACE = timedelta(hours=6)


class HeldRowsGone(NotFound):
    """The files are not there, or are not as they were when they were held."""

    code = "held_rows_gone"


def save_hold(run: Run, build: BuildResult, published: Rows | None) -> Hold | None:
    """Store a failed build's files, and return their unsaved record. `published` is what an incremental run built on.

    If they cannot be stored, the check must still block, so that is only logged.
    """
    try:
        failing = {
            name: [storage.store(path, _FOLDER) for path in paths] for name, paths in build.failing_files.items()
        }
        breaks_contract = any(result.name == CONTRACT_CHECK for result in build.results)
        rows = None if breaks_contract else _save_rows(build, published).as_json()
    except OSError:
        logger.exception("Could not keep the held rows of run %s", run.pk)
        return None
    return Hold(run=run, rows_json=rows, failing=failing)


def _save_rows(build: BuildResult, published: Rows | None) -> HeldRows:
    digests: dict[str, str] = {}

    def store(path: Path) -> str:
        digests[key := storage.store(path, _FOLDER)] = _digest(path)
        return key

    known, kept = set(published.paths if published else ()), []
    for part in build.kept:
        deletes = part.deletes.name if part.deletes else None
        if isinstance(part.deletes, Path) and part.deletes not in known:
            deletes = store(part.deletes)
        kept.append(KeptPart(name=part.path.name, rows=part.row_count, deletes=deletes))
    return HeldRows(files=[store(path) for path in build.staged], kept=kept, digests=digests)


def held_parts(held: HeldRows, own: TableView, scratch: Path) -> tuple[list[Part], list[Part]]:
    """The new parts and the kept ones, exactly as the checks saw them."""
    paths = dict(zip(held.digests, _fetch(held.digests, scratch), strict=True))
    if any(_digest(paths[key]) != digest for key, digest in held.digests.items()):
        raise HeldRowsGone("The held files have changed since they were checked.")
    published = {part.path.name: part for part in own.in_stored_columns().scan(scratch).parts} if held.kept else {}
    kept = []
    for each in held.kept:
        part = published.get(each.name)
        if part and each.deletes in paths:
            kept.append(replace(part, deletes=paths[each.deletes], known_count=each.rows))
        elif part and each.deletes == (part.deletes.name if part.deletes else None):
            kept.append(part)
        else:
            raise HeldRowsGone("Retention has rewritten the published rows that the held ones build on.")
    return [Part(paths[key]) for key in held.files], kept


def failing_rows(view: TableView, hold: Hold, check: str, scratch: Path) -> Rows:
    """For a reader who may see any value: no mask or row filter is applied to these."""
    view.require_values()
    return Rows.of(_fetch(hold.failing[check], scratch), schema_of(hold.run.version.definition.output))


def discard_rows_before(table: Table, column: str, cutoff: datetime) -> None:
    """For retention. A hold with an expired row goes whole, since the rest would not be what was checked."""
    for hold in Hold.objects.filter(run__table=table).select_related("run__version"):
        if _has_rows_before(hold, column, cutoff):
            _discard([hold])


def _has_rows_before(hold: Hold, column: str, cutoff: datetime) -> bool:
    schema, keys = schema_of(hold.run.version.definition.output), hold.rows.files if hold.rows else []
    if column not in schema.names:
        return True  # they cannot be dated
    with workspace(settings.LAKE_SCRATCH) as work:
        try:
            rows = Rows.of(_fetch([*keys, *hold.failing_keys], work.folder), schema)
        except HeldRowsGone:
            return True
        return work.count(f"FROM ({parquet.select(rows)}) WHERE {TimeRange(column, None, cutoff).sql}") > 0


def discard_unneeded(holds: QuerySet[Hold]) -> None:
    """Drop those that are old, or that a newer one replaces. Once a block has ended, only its failing rows stay."""
    newer = Hold.objects.filter(run__table=OuterRef("run__table"), run__gt=OuterRef("run"))
    replaced = Q(Exists(newer.filter(run__day=OuterRef("run__day")))) | Q(
        Exists(newer.filter(run__day=None)), run__day=None
    )
    old = Q(created_at__lt=timezone.now() - settings.HELD_ROWS_KEPT) | Q(run__table__live=False)
    _discard(holds.filter(replaced | old))
    for hold in holds.filter(~Exists(Block.objects.filter(run=OuterRef("run"), until=None)), rows_json__isnull=False):
        _delete_files(hold.row_keys)
        Hold.objects.filter(pk=hold.pk).update(rows_json=None)


def tidy_holds() -> None:
    """Also removes the files of a run that died, or was cancelled, before it could record them."""
    discard_unneeded(Hold.objects.all())
    stored = set(storage.stored_before(timezone.now() - _UNRECORDED_GRACE, folder=_FOLDER))
    _delete_files(stored - _recorded_keys())


def erase_holds(tables: Iterable[Table]) -> None:
    """Each goes whole, as for retention."""
    _discard(Hold.objects.filter(run__table__in=tables))


def erase_unrecorded_holds(before: datetime) -> None:
    storage.erase_unrecorded(_recorded_keys, before=before, folder=_FOLDER)


def _recorded_keys() -> set[str]:
    return {key for hold in Hold.objects.all() for key in [*hold.row_keys, *hold.failing_keys]}


def _discard(holds: Iterable[Hold]) -> None:
    for hold in holds:
        _delete_files([*hold.row_keys, *hold.failing_keys])
        hold.delete()


def _delete_files(keys: Iterable[str]) -> None:
    for key in keys:
        storage.delete(key)


def _fetch(keys: Iterable[str], scratch: Path) -> list[Path]:
    try:
        return [storage.local_copy(key, scratch) for key in keys]
    except FileRejected:
        raise HeldRowsGone("The held files are no longer in storage.") from None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
