"""Who could read a product at a moment or in a period, beside who did."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from typing import Literal

from django.db.models import Count, Max, Min
from django.db.models.fields.json import KT
from django.utils import timezone

from engine.policy import Scope
from products.access.history.replay import Period, changes_for, periods_of_access
from products.access.models import AccessChange
from products.access.queries import can_see_schema
from products.registry.models import Product
from tenants.audit import record_audit_entry
from tenants.classification import SENSITIVE
from tenants.errors import Forbidden, Invalid
from tenants.models import AuditEntry, Member
from tenants.roles import can_develop

Kind = AccessChange.Kind
Basis = Literal["recorded", "rebuilt", "projected"]

HEADINGS = (
    *("email", "service", "why", "grants", "periods", "reads", "last_read_at"),
    *("product", "since", "at", "basis", "scopes"),
)


@dataclass(frozen=True)
class Reads:
    """The logged reads by one member, or by the runs of one consuming product."""

    email: str | None
    consumer: str | None
    reads: int
    first_read_at: datetime
    last_read_at: datetime


@dataclass(frozen=True)
class PastReader:
    member: Member
    periods: list[Period]
    reads: int | None  # none: reads were not logged at the product's level
    last_read_at: datetime | None

    @property
    def why(self) -> str:
        return "; ".join(dict.fromkeys(period.reason.text for period in self.periods))

    @property
    def grant_ids(self) -> list[int]:
        return sorted({number for period in self.periods for number in period.reason.grant_ids})

    @property
    def scopes(self) -> list[tuple[int, Scope]]:
        """Those of their grants that unmasked or filtered, by number."""
        held = (zip(each.reason.grant_ids, each.reason.scopes, strict=False) for each in self.periods)
        return [(number, scope) for number, scope in dict.fromkeys(chain(*held)) if scope != Scope()]


@dataclass(frozen=True)
class AccessReport:
    product: Product
    since: datetime | None
    at: datetime
    readers: list[PastReader]
    reads: list[Reads]
    reads_logged: bool  # at every level that the product had in the time asked for
    # As they were at `at`, or none if there was no such product or tenant yet.
    classification: str | None
    owner: str | None
    tenant_state: str | None
    basis: Basis
    complete_since: datetime


def can_see_history(member: Member, product: Product) -> bool:
    return member.can_audit or can_develop(member, product.owner)


def require_history(member: Member, product: Product) -> None:
    if not can_see_history(member, product):
        raise Forbidden(f"Only an auditor, an admin or a developer in {product.owner} may see this access history.")


def access_report(
    product: Product, *, at: datetime | None = None, since: datetime | None = None, reader: Member
) -> AccessReport:
    """Who could read at `at` (default: now), or at any time from `since` to then. Reads are counted up to `at`."""
    require_history(reader, product)
    now = timezone.now()
    at = at or now
    start = since or at
    if start > at:
        raise Invalid("The start of the period is after its end. Give an earlier start.", field="since")

    changes = changes_for(product)
    past = [change for change in changes if change.at <= at]
    levels = [change for change in past if change.kind == Kind.PRODUCT]
    states = [change.state for change in past if change.kind == Kind.TENANT]
    in_force = [change for change in levels if change.at <= start][-1:] + [each for each in levels if each.at > start]
    reads_logged = all(change.state in SENSITIVE for change in in_force)
    reads = _logged_reads(product, since=since, until=at)
    periods = [period for period in periods_of_access(changes) if period.overlaps(start, at)]
    if any(change.unmask or change.row_filter for change in changes) and not can_see_schema(reader, product):
        periods = [replace(period, reason=replace(period.reason, scopes=())) for period in periods]

    complete_since = next((change.at for change in changes if not change.rebuilt), now)
    basis: Basis = "projected" if at > now else "recorded"
    if start < complete_since and any(change.rebuilt for change in changes):
        basis = "rebuilt"
    return AccessReport(
        product=product,
        since=since,
        at=at,
        readers=_readers(periods, reads, reads_logged=reads_logged),
        reads=reads,
        reads_logged=reads_logged,
        classification=levels[-1].state if levels else None,
        owner=levels[-1].team_slug if levels else None,
        tenant_state=states[-1] if states else None,
        basis=basis,
        complete_since=complete_since,
    )


def export_readers(report: AccessReport, *, reader: Member) -> Iterator[Sequence[object]]:
    """A row for each reader, under the headings. The export is itself logged, before the first."""
    record_audit_entry("access.exported", subject=report.product, actor=reader, since=report.since, at=report.at)
    asked = (report.product.full_name, _iso(report.since), _iso(report.at), report.basis)
    return iter([HEADINGS, *((*_csv_cells(each), *asked, _scopes_cell(each)) for each in report.readers)])


def _logged_reads(product: Product, *, since: datetime | None, until: datetime) -> list[Reads]:
    """The latest reader first."""
    entries = AuditEntry.objects.filter(
        action="product.read", subject_type="product", subject_id=str(product.pk), at__lte=until
    )
    if since:
        entries = entries.filter(at__gte=since)
    totals = entries.values_list("actor__user__email", KT("details__consumer")).annotate(
        count=Count("pk"), first=Min("at"), last=Max("at")
    )
    return [Reads(*row) for row in totals.order_by("-last")]


def _readers(periods: list[Period], reads: list[Reads], *, reads_logged: bool) -> list[PastReader]:
    periods_of: defaultdict[int, list[Period]] = defaultdict(list)
    for period in periods:
        periods_of[period.member_id].append(period)
    reads_of = {each.email: each for each in reads}
    readers = []
    for member in Member.objects.filter(pk__in_array=periods_of).select_related("user").order_by("user__email"):
        if read := reads_of.get(member.email):
            readers.append(PastReader(member, periods_of[member.pk], read.reads, read.last_read_at))
        else:
            readers.append(PastReader(member, periods_of[member.pk], 0 if reads_logged else None, None))
    return readers


def _csv_cells(reader: PastReader) -> Sequence[object]:
    grants = " ".join(map(str, reader.grant_ids))
    periods = " ".join(f"{_iso(period.start)}/{_iso(period.end) or '..'}" for period in reader.periods)
    member = reader.member
    return member.email, member.service, reader.why, grants, periods, reader.reads, _iso(reader.last_read_at)


def _scopes_cell(reader: PastReader) -> str:
    return "; ".join(f"Grant {number}: {scope}" for number, scope in reader.scopes)


def _iso(moment: datetime | None) -> str:
    return moment.isoformat() if moment else ""
