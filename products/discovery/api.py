from datetime import datetime
from typing import Any

from ninja import Query, Router, Schema
from pydantic import BaseModel, Field

from engine.manifests.models.output import Column
from products.access.actions import open_table, require_schema, sees_everything
from products.access.queries import can_read, can_see_schema
from products.discovery import columns, lineage, usage
from products.discovery.models import Listing
from products.discovery.queries import score_of
from products.discovery.search.criteria import Criteria
from products.discovery.search.ranking import load_hits, rank_hits
from products.discovery.search.reasons import explain
from products.ingest.queries import missing_rows
from products.registry.models import Product
from products.registry.queries import find_product, table_of
from products.runs.releases import ReleaseOut, describe_release, releases_in_force
from tenants.classification import Classification
from tenants.errors import NotFound
from tenants.models import Member
from tenants.web.envelope import Data, Page, Paging, ResponseBody
from tenants.web.request import MemberRequest

router = Router(tags=["discovery"])


class ProductSummary(ResponseBody):
    name: str
    domain: str
    version: str | None
    owner: str
    description: str
    classification: str
    status: str
    lifecycle: str
    quality_score: float | None = Field(description="Null until a check has run.")
    published_at: datetime | None
    overdue: bool = Field(description="Whether the rows are older than the freshness limit.")
    can_read: bool
    archetype: str | None
    tags: list[str]


class Match(BaseModel):
    kind: str = Field(
        description="name, description, domain, owner, tag, intent, column, glossary, meaning, or a column's name."
    )
    text: str


class ProductHit(ProductSummary):
    matched: list[Match]


class ColumnOut(ResponseBody):
    name: str
    type: str
    primary_key: bool
    nullable: bool
    role: str
    description: str
    deprecated: bool
    deprecated_message: str
    classification: str | None
    mask: str | None = Field(description="The mask in force.")


class LakeOut(BaseModel):
    metadata_location: str | None
    snapshot_id: int = Field(description="The snapshot to read. The table's newest may not have been published.")


class ProductDetail(ProductSummary):
    rows: int | None = Field(description="Null until it has published.")
    missing_rows: int = Field(description="Messages of its topics that are dead letters, and so are not in its rows.")
    releases: list[ReleaseOut] = Field(description="Rows in it that were published in spite of a failed check.")
    columns: list[ColumnOut] | None = Field(serialization_alias="schema", description="Null if it is hidden from you.")
    lake: LakeOut | None = Field(description="For those who may read it, unless it is restricted.")


class Extent(Schema):
    hops: int = Field(default=lineage.DEFAULT_HOPS, ge=1, le=10, description="How far to look each way.")
    all: bool = Field(default=False, description="Everything above and below, however far.")


class ImpactOut(ResponseBody):
    product: str
    major: int
    feeds: list[str]
    direct: bool
    known: bool


@router.get("/products")
def list_products(request: MemberRequest, criteria: Query[Criteria], paging: Query[Paging]) -> Page[ProductHit]:
    """Search, or browse with no words. The most relevant come first, and among equals the best score."""
    start, limit = paging.window()
    ranking = rank_hits(request.member, criteria, start=start, limit=limit)

    def describe(listing: Listing) -> ProductHit:
        why = explain(listing, ranking.terms)
        return ProductHit.of(
            listing.product,
            **_summary(listing.product, score=listing.score, readable=listing.may_read),
            archetype=listing.facets.archetype,
            tags=listing.facets.tags,
            matched=[Match(kind=reason.kind, text=reason.text) for reason in why.every_reason],
        )

    hits = list(map(describe, load_hits(request.member, ranking)))
    return Page(data=hits, pagination=ranking.pagination(start, limit))


@router.get("/products/{name}", response=Data[ProductDetail], by_alias=True)
def get_product(request: MemberRequest, name: str) -> Data[ProductDetail]:
    product, member = find_product(name), request.member
    definition = product.table.definition if product.table else None
    readable = can_read(member, product)
    shown = definition.output.columns if definition and can_see_schema(member, product) else None
    detail = ProductDetail.of(
        product,
        **_summary(product, score=score_of(product), readable=readable),
        archetype=definition.archetype if definition else None,
        tags=list(definition.product.metadata.tags) if definition else [],
        rows=product.table.row_count if product.table else None,
        missing_rows=sum(each.messages for each in missing_rows([product.table.pk])) if product.table else 0,
        releases=[describe_release(each) for each in releases_in_force([product.table_id or 0])],
        columns=[_column(each, product.masks.get(each.name)) for each in shown] if shown else None,
        lake=_lake(member, product) if readable and sees_everything(member, product) else None,
    )
    return Data(data=detail)


@router.get("/products/{name}/lineage")
def get_lineage(request: MemberRequest, name: str, extent: Query[Extent]) -> Data[lineage.Graph]:
    """Near neighbours and, in `rest`, a count of those left out."""
    product = find_product(name)
    return Data(data=lineage.full_graph(product) if extent.all else lineage.nearby_graph(product, hops=extent.hops))


@router.get("/products/{name}/columns/{column}/impact")
def get_impact(request: MemberRequest, name: str, column: str) -> Data[list[ImpactOut]]:
    """What depends on a column. Those marked `direct` would stop running if it were dropped."""
    product = _product_with_column(request.member, name, column)
    described = [
        ImpactOut.of(each, product=each.table.product.full_name, major=each.table.major)
        for each in columns.impact(product, [column], viewer=request.member)
    ]
    return Data(data=described)


@router.get("/products/{name}/usage")
def get_usage(request: MemberRequest, name: str) -> Data[usage.Usage]:
    """How often it was read lately. `teams` is null unless you are in the owning team, or an admin."""
    return Data(data=usage.product_usage(find_product(name), viewer=request.member))


@router.get("/products/{name}/columns/{column}/usage")
def get_column_usage(request: MemberRequest, name: str, column: str) -> Data[usage.ColumnUsage]:
    """The recent reads and the saved queries that need a column."""
    product = _product_with_column(request.member, name, column)
    return Data(data=next(usage.column_usage(product, [column], viewer=request.member)))


def _product_with_column(member: Member, name: str, column: str) -> Product:
    product = find_product(name)
    require_schema(member, product)
    if column not in columns.majors_with_columns(product):
        raise NotFound(f"{product} has no column called {column}.")
    return product


def _summary(product: Product, *, score: float | None, readable: bool) -> dict[str, Any]:
    """The fields of a summary that are not the product's own attributes."""
    table = product.table
    return {
        "version": table.version.number if table else None,
        "owner": product.owner.slug,
        "quality_score": score,
        "published_at": table.published_at if table else None,
        "overdue": bool(table and product.is_running and table.is_overdue),
        "can_read": readable,
    }


def _column(column: Column, mask: str | None) -> ColumnOut:
    return ColumnOut.of(column, type=str(column.type), nullable=not column.required, mask=mask)


def _lake(member: Member, product: Product) -> LakeOut | None:
    # Whoever has the location reads the files unlogged, which a restricted product does not allow.
    if not product.table or not product.table.snapshot_id or product.classification == Classification.RESTRICTED:
        return None
    view = open_table(member, table_of(product), via="lake location")
    return LakeOut(metadata_location=view.metadata_location, snapshot_id=product.table.snapshot_id)
