from datetime import datetime
from typing import Literal

from django.http import StreamingHttpResponse
from ninja import Query, Router, Schema
from pydantic import BaseModel, Field

from products.access.history.entries import entries_about_product
from products.access.history.reports import Basis, PastReader, access_report, export_readers
from products.access.listings import readers_with_reasons
from products.registry.queries import find_product
from tenants.api.history import AuditEntryOut, AuditFilter
from tenants.audit_log import export_entries
from tenants.web.downloads import csv_download
from tenants.web.envelope import Page, Paging, ResponseBody, UtcDatetime, paginate, paginate_list
from tenants.web.request import MemberRequest

router = Router(tags=["access"])


class When(Schema):
    at: UtcDatetime | None = Field(None, description="The moment, or the end of the period. A day alone is its start.")
    since: UtcDatetime | None = Field(None, description="The start of a period.")


class ReaderOut(ResponseBody):
    email: str
    why: str


class PeriodOut(BaseModel):
    start: datetime
    end: datetime | None = Field(description="Null while it lasts and has no expiry.")
    why: str
    grants: list[int]


class ScopeOut(BaseModel):
    grant: int
    unmask: list[str]
    row_filter: str | None


class PastReaderOut(ReaderOut):
    scopes: list[ScopeOut] = Field(description="Their grants that unmasked or filtered, if you may see the schema.")
    service: bool
    periods: list[PeriodOut]
    reads: int | None = Field(description="Logged reads up to `at`. Null where the level did not log them.")
    last_read_at: datetime | None


class ReadsOut(ResponseBody):
    email: str | None
    consumer: str | None = Field(description="The product whose runs read, in place of a member.")
    reads: int
    first_read_at: datetime
    last_read_at: datetime


class HistoryMeta(ResponseBody):
    since: datetime | None
    at: datetime
    classification: str | None = Field(description="At `at`, like `owner`. Null before the product existed.")
    owner: str | None
    tenant_state: str | None
    reads_logged: bool = Field(description="Whether the product was confidential or restricted all that time.")
    basis: Basis = Field(description="`rebuilt` from the audit log before `complete_since`; `projected` in the future.")
    complete_since: datetime


class PastReaders(Page[PastReaderOut]):
    meta: HistoryMeta


class PastReads(Page[ReadsOut]):
    meta: HistoryMeta


def describe_reader(reader: PastReader) -> PastReaderOut:
    periods = [
        PeriodOut(start=each.start, end=each.end, why=each.reason.text, grants=list(each.reason.grant_ids))
        for each in reader.periods
    ]
    scopes = [
        ScopeOut(grant=pk, unmask=list(each.unmask), row_filter=each.row_filter or None) for pk, each in reader.scopes
    ]
    member = reader.member
    return PastReaderOut.of(reader, email=member.email, service=member.service, periods=periods, scopes=scopes)


@router.get("/products/{name}/readers", response=PastReaders | Page[ReaderOut])
def list_readers(
    request: MemberRequest, name: str, when: Query[When], paging: Query[Paging], format: Literal["json", "csv"] = "json"
) -> PastReaders | Page[ReaderOut] | StreamingHttpResponse:
    """Who can read the product now, and why.

    With `at`, `since` or `format=csv`: who could then, and how often they did. That is for auditors, admins and the
    owning team's developers.
    """
    product = find_product(name)
    if not (when.at or when.since or format == "csv"):
        now = readers_with_reasons(product, paging)
        return Page[ReaderOut](
            data=[ReaderOut(email=member.email, why=str(why)) for member, why in now.data], pagination=now.pagination
        )
    report = access_report(product, **dict(when), reader=request.member)
    if format == "csv":
        return csv_download(f"{product.name}-readers.csv", export_readers(report, reader=request.member))
    page = paginate_list(report.readers, paging)
    readers = [describe_reader(reader) for reader in page.data]
    return PastReaders(data=readers, pagination=page.pagination, meta=HistoryMeta.of(report))


@router.get("/products/{name}/reads", response=PastReads)
def list_reads(request: MemberRequest, name: str, when: Query[When], paging: Query[Paging]) -> PastReads:
    """Who did read the product while it was confidential or restricted: members, and other products' runs."""
    report = access_report(find_product(name), **dict(when), reader=request.member)
    page = paginate_list(report.reads, paging)
    return PastReads(data=list(map(ReadsOut.of, page.data)), pagination=page.pagination, meta=HistoryMeta.of(report))


@router.get("/products/{name}/audit", response=Page[AuditEntryOut])
def list_product_entries(
    request: MemberRequest, name: str, wanted: Query[AuditFilter], paging: Query[Paging]
) -> Page[AuditEntryOut]:
    """The audit entries about the product, its grants, and who joined or left its granted teams."""
    entries = entries_about_product(wanted.entries(request.member), find_product(name))
    return paginate(entries, paging, AuditEntryOut.model_validate, is_log=True)


@router.get("/products/{name}/audit/export")
def export_product_entries(request: MemberRequest, name: str, wanted: Query[AuditFilter]) -> StreamingHttpResponse:
    """The same entries, as CSV."""
    entries = entries_about_product(wanted.entries(request.member), find_product(name))
    return csv_download("audit.csv", export_entries(entries, reader=request.member))
