"""Finding a preview, and describing it for one viewer. The page, the API and the command all show that."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from typing import Literal
from uuid import UUID

from django.conf import settings
from django.db.models import F, QuerySet
from django.utils import timezone
from pydantic import BaseModel, Field

from engine.manifests import Files
from engine.manifests.folders import digest_of
from products.deploys.models import Plan
from products.previews.audience import Audience, Viewer
from products.previews.models import Preview, PreviewedProduct
from products.previews.outcome import Outcome
from products.runs.models import Status
from tenants.errors import first_or_not_found
from tenants.models import Member

FAILING = (Status.FAILED, Status.CHECK_FAILED)


class ProductReport(BaseModel):
    name: str
    domain: str
    version: str
    owner: str | None = Field(description="The team to ask about it. Null if it is new.")
    edited: bool = Field(description="Whether its files differ from the live ones. Otherwise it lies below.")
    status: Status = Field(description="How its run would end.")
    summary: str
    added: int | None = None
    removed: int | None = None
    changed: int | None = None
    sensitive: bool = Field(default=True, description="Whether its counts and values must stay out of other systems.")
    details: Outcome | None = Field(default=None, description="Null, as the counts are, unless you may see its rows.")


class PreviewReport(BaseModel):
    id: UUID
    url: str
    status: Literal["queued", "running", "succeeded", "failed"] = Field(description="Failed if any product would.")
    error: str | None = Field(description="Why the preview itself could not be finished.")
    products: list[ProductReport] = Field(description="In the order of building. Details come once all have ended.")
    made_by: str
    made_at: datetime
    ended_at: datetime | None
    expires_at: datetime

    @property
    def failing(self) -> list[ProductReport]:
        return [each for each in self.products if each.status in FAILING]


def previews() -> QuerySet[Preview]:
    return (
        Preview.objects.filter(expires_at__gt=timezone.now()).select_related("made_by__user").defer("folders", "seeds")
    )


def get_preview(preview_id: UUID) -> Preview:
    """Any member who has its id may open it."""
    return first_or_not_found(previews().filter(pk=preview_id), "There is no such preview. It may have expired.")


def last_preview(member: Member, **conditions: str) -> Preview | None:
    return previews().filter(made_by=member, **conditions).order_by("made_at").last()


def preview_of_plan(plan: Plan, viewer: Member) -> Preview | None:
    """The last of its files that its author or the viewer made."""
    found = previews().filter(made_by__in=[plan.made_by_id, viewer.pk], digest=digest_of_folders(plan.folders))
    return found.order_by("made_at").last()


def digest_of_folders(folders: Sequence[Files]) -> str:
    return hashlib.sha256("".join(sorted(map(digest_of, folders))).encode()).hexdigest()


def describe(preview: Preview, member: Member) -> PreviewReport:
    # While it is polled, nothing is opened, so no read is logged.
    viewer = Viewer(member, preview) if preview.ended_at else None
    entries = preview.products.all() if viewer else preview.products.defer("outcome_json")
    owned = entries.annotate(owner=F("table__product__owner__slug"))
    products = [_describe_product(entry, entry.owner, viewer) for entry in owned]
    has_failed = preview.error or any(each.status in FAILING for each in products)
    unfinished: Literal["queued", "running"] = "running" if preview.started_at else "queued"
    is_author = member.pk == preview.made_by_id  # an error can quote the files
    return PreviewReport(
        id=preview.pk,
        url=settings.PUBLIC_URL + preview.get_absolute_url(),
        status=unfinished if not preview.ended_at else "failed" if has_failed else "succeeded",
        error=(preview.error if is_author else "Its author can see why.") if preview.error else None,
        products=products,
        made_by=str(preview.made_by),
        made_at=preview.made_at,
        ended_at=preview.ended_at,
        expires_at=preview.expires_at,
    )


def _describe_product(entry: PreviewedProduct, owner: str | None, viewer: Viewer | None) -> ProductReport:
    report = ProductReport(
        name=entry.name,
        domain=entry.domain,
        version=entry.version,
        owner=owner,
        edited=entry.is_edited,
        status=Status(entry.status),
        summary=entry.summary,
    )
    if viewer and entry.audience_json and viewer.may_see(audience := Audience.model_validate(entry.audience_json)):
        report.sensitive, report.details = (
            viewer.is_sensitive(audience),
            Outcome.model_validate_json(entry.outcome_json),
        )
        if diff := report.details.diff:
            report.added, report.removed, report.changed = diff.added, diff.removed, diff.changed
    return report
