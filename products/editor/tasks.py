import json
import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from engine.manifests.problems import InvalidValue
from engine.sources.errors import SourceError
from engine.workspace import Workspace, workspace
from products.editor import samples, table_imports, trials, upload_previews, wizard
from products.editor.models import Draft, Job, Sample, TableImport
from products.ingest.models import UploadPreview
from products.registry.queries import tables
from products.runs.actions import request_run
from tenants.background import fair_share, for_each_tenant, periodic, task
from tenants.errors import Refused
from tenants.jobs import JobKind
from tenants.models import Member

logger = logging.getLogger(__name__)

ROWS_KEPT_FOR = timedelta(hours=1)
UNTOUCHED_KEPT_FOR = timedelta(days=30)


@JobKind(
    lambda: Job.objects.filter(ended_at=None),
    queue="data",
    share=lambda job: fair_share(f"drafts of member {job.actor_id}"),
    sweep_every=timedelta(minutes=1),
)
def do_job(job: Job) -> None:
    def work(space: Workspace) -> tuple[str, str]:
        if job.kind == Job.Kind.PROPOSAL:
            return wizard.propose(job, space.folder)
        return trials.run_trial(job, space.folder), ""

    row = Job.objects.filter(pk=job.pk)
    answer, error = _try_once(job, row, work)
    row.update(answer=answer, error=error, ended_at=timezone.now())


@JobKind(
    lambda: UploadPreview.objects.filter(ended_at=None).exclude(basis=""),
    queue="data",
    share=lambda preview: fair_share(f"drafts of member {preview.sent_by_id}"),
    sweep_every=timedelta(minutes=1),
)
def preview_upload(preview: UploadPreview) -> None:
    row = UploadPreview.objects.filter(pk=preview.pk, basis=preview.basis)
    answer, error = _try_once(preview, row, lambda space: (upload_previews.compute(preview, space), ""))
    row.update(answer=answer or json.dumps({"error": error}), ended_at=timezone.now())


@JobKind(
    lambda: TableImport.objects.filter(ended_at=None),
    queue="data",
    share=lambda job: fair_share(f"drafts of member {job.actor_id}"),
    sweep_every=timedelta(minutes=1),
)
def import_tables(job: TableImport) -> None:
    row = TableImport.objects.filter(pk=job.pk)
    answer, error = _try_once(job, row, lambda space: (table_imports.make_products(job, space.folder), ""))
    row.update(answer=answer, error=error, ended_at=timezone.now())


def _try_once(
    job: Job | UploadPreview | TableImport, row: QuerySet[Any], work: Callable[[Workspace], tuple[str, str]]
) -> tuple[str, str]:
    """The work's answer and error."""
    if job.started_at:  # it is not repeated, since it may be what killed its worker
        return "", "The worker stopped before it was done. Try again."
    row.update(started_at=timezone.now())
    try:
        with workspace(settings.LAKE_SCRATCH) as space:
            return work(space)
    except (SourceError, Refused, InvalidValue) as refusal:
        return "", str(refusal).replace("\0", "")
    except Exception:
        logger.exception("Could not do %s %s", job._meta.verbose_name, job.pk)
        return "", "Something went wrong on our side. Try again, and tell an operator if it happens again."


@task(queue="data")
def hand_over_samples() -> None:
    samples.process_detached_samples()


@task()
def start_first_copy(table_id: int, member_id: int) -> None:
    """The wizard's copy of a table need not wait for its first tick. If this comes to nothing, that tick makes it."""
    with suppress(Refused):
        request_run(tables().get(pk=table_id), actor=Member.objects.get(pk=member_id))


@periodic(timedelta(minutes=1))
def tidy_drafts() -> None:
    for_each_tenant(_tidy)


def _tidy() -> None:
    now = timezone.now()
    Job.objects.filter(kind=Job.Kind.TRIAL, ended_at__lt=now - ROWS_KEPT_FOR).delete()
    TableImport.objects.filter(ended_at__lt=now - ROWS_KEPT_FOR).delete()
    Draft.objects.filter(revision=0, edited_at__lt=now - UNTOUCHED_KEPT_FOR).delete()
    upload_previews.cancel_expired()
    if Sample.objects.filter(draft=None).exists():
        hand_over_samples.wake()
