import logging
from collections.abc import Callable, Iterable
from datetime import datetime
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from django.http import HttpResponseBase, JsonResponse
from ninja import Field, Query, Router, Schema
from pydantic import BaseModel, create_model

from engine import wire
from engine.compute import exports
from engine.stores.plugin import Route
from products.access.queries import find_reader
from products.registry.models import Table
from products.registry.queries import find_product, table_of, table_to_read
from products.runs.models import Publication
from products.runs.queries import find_run
from products.serving import actions, queries, saved_api, scheduler, stores
from products.serving.downloads import FailedDownload, download, failed_downloads
from products.serving.models import Projection, StoreState
from products.serving.reading import lake, sql
from products.serving.reading.conditions import OPERATORS, parse_conditions
from products.serving.reading.failing_rows import download_failing_rows
from products.serving.reading.results import PageWindow, RowsPage, parse_filters
from products.serving.reading.stores import read_store
from tenants.errors import Invalid
from tenants.web.envelope import Data, Page, Paging, RequestBody, ResponseBody, paginate, paginate_list
from tenants.web.read_only import allowed_while_suspended, reads_only
from tenants.web.request import MemberRequest

logger = logging.getLogger(__name__)
router = Router(tags=["serving"])
router.add_router("", saved_api.router)

Format = Literal["json", "csv", "parquet", "xlsx"]
if TYPE_CHECKING:
    StoreKind = str
else:
    StoreKind = StrEnum("StoreKind", {kind: kind for kind in stores.installed()})


class Rows(Page[wire.Record]):
    meta: queries.Freshness


class OneRow(Data[wire.Record]):
    meta: queries.Freshness


class QueryRows(Data[list[wire.Record]]):
    meta: queries.Freshness


class MajorParams(Schema):
    major: int | None = Field(
        None, ge=0, lt=2**31, description="A major version. Default: the newest that has published."
    )


class PageParams(Paging, MajorParams):
    pass


class FilterParams(PageParams):
    filter: list[str] = Field([], description="`column:value`. Repeat it for several columns.")


_VIEW_AS = "For the product's owners: an email address or a team, whose masks and row filters are applied."


class DataParams(PageParams):
    filter: list[str] = Field(
        [], description=f"`column:value`, or `column.operator:value` with one of: {', '.join(OPERATORS)}. Repeatable."
    )
    as_of: str | None = Field(None, description="A snapshot id, a date or a time.")
    sort: str = Field("", description="A column, with a leading `-` for descending order.")
    format: Format = "json"
    view_as: str | None = Field(None, description=_VIEW_AS)


class ChangesParams(PageParams):
    old: str = Field(alias="from", description="A snapshot id, a date or a time.")
    new: str | None = Field(None, alias="to", description="Default: the published snapshot.")


class Sql(RequestBody):
    sql: str
    format: Format = "json"
    limit: int | None = Field(None, ge=1, le=1000, description="For JSON: only the first rows. See `meta.truncated`.")
    view_as: str | None = Field(None, description=_VIEW_AS)


class StoreOut(ResponseBody):
    type: str  # not a StoreKind, since its store may have been uninstalled
    state: StoreState
    snapshot_id: int | None
    published_at: datetime | None
    lag_seconds: float | None
    error: str | None
    failing_since: datetime | None


class SnapshotOut(BaseModel):
    snapshot_id: int
    published_at: str  # to the microsecond, so that it can be given back as `as_of`
    run_id: int
    version: str
    rows: int
    bytes: int


def _table_to_read(request: MemberRequest, name: str, params: MajorParams) -> Table:
    """A parameter that was ignored, such as `as_of` or a misspelt `filter`, would pass other rows off as the answer."""
    known = [field.alias or key for key, field in type(params).model_fields.items()]
    for given in request.GET:
        if given not in known:
            raise Invalid(f"This route has no parameter {given[:50]}. It takes: {', '.join(known)}.", field=given[:50])
    return table_to_read(find_product(name), params.major)


def _meta(freshness: queries.Freshness) -> dict[str, object]:
    return {
        "published_at": wire.scalar(freshness.published_at),
        "snapshot_id": wire.scalar(freshness.snapshot_id),
        "stale": freshness.stale,
        "releases": [each.model_dump(mode="json") for each in freshness.releases],
        "masked_columns": list(freshness.masked_columns),
        "row_filtered": freshness.row_filtered,
    }


def _page_response(page: RowsPage, **meta: object) -> JsonResponse:
    body = {"data": page.rows, "pagination": page.pagination.model_dump(), "meta": _meta(page.freshness) | meta}
    return JsonResponse(body)


@router.get("/products/{name}/data", response=Rows)
def data(request: MemberRequest, name: str, params: Query[DataParams]) -> HttpResponseBase:
    """Rows from the lake. The file formats stream them all, with `meta` in `X-Akili-` headers."""
    table, via = _table_to_read(request, name, params), "rows" if params.format == "json" else "export"
    filters = parse_conditions(params.filter)
    view_as = find_reader(params.view_as, field="view_as") if params.view_as else None
    selection = lake.select_rows(
        request.member, table, via=via, as_of=params.as_of, filters=filters, sort=params.sort, view_as=view_as
    )
    if params.format == "json":
        return _page_response(selection.page(PageWindow(*params.window())))
    return download(selection.whole, selection.freshness, name=table.product.name, format=params.format)


@router.get("/runs/{run_id}/failing-rows")
def failing_rows(
    request: MemberRequest, run_id: int, check: str | None = None, format: exports.Format = "csv"
) -> HttpResponseBase:
    """Every row that failed a blocking check, as a file. Name the `check` if several have failing rows."""
    return download_failing_rows(request.member, find_run(run_id), check=check, format=format)


@router.post("/query", response=QueryRows)
@reads_only
def query(request: MemberRequest, body: Sql) -> HttpResponseBase:
    """One SELECT over published products, named with `_` for `-`. `meta.products` has the freshness of each."""
    return answer_query(body, partial(sql.authorize_query, request.member))


def answer_query(body: Sql, authorize: Callable[..., sql.AuthorizedQuery]) -> HttpResponseBase:
    if body.limit and body.format != "json":
        raise Invalid("A file holds every row. Put a LIMIT in the SQL instead.", field="limit")
    view_as = find_reader(body.view_as, field="view_as") if body.view_as else None
    opened = authorize(body.sql, via="query" if body.format == "json" else "export", view_as=view_as)
    if body.format != "json":
        return download(opened.statement, opened.freshness, name="query", format=body.format)
    rows = opened.statement.first_rows(body.limit + 1) if body.limit else opened.statement.table()
    more: dict[str, object] = {
        "columns": rows.column_names,
        "products": {name: _meta(each) for name, each in opened.read.items()},
    }
    if body.limit:
        more["truncated"], rows = rows.num_rows > body.limit, rows.slice(0, body.limit)
    return JsonResponse({"data": wire.records(rows), "meta": _meta(opened.freshness) | more})


@router.get("/queries")
def list_queries(request: MemberRequest, paging: Query[Paging]) -> Page[scheduler.ListedQuery]:
    """Your queries and downloads that run or wait. An admin gets the tenant's, with only their own SQL."""
    return paginate_list(scheduler.visible_queries(request.member), paging)


@router.get("/queries/failed-downloads")
def list_failed_downloads(request: MemberRequest, paging: Query[Paging]) -> Page[FailedDownload]:
    """Why your last downloads broke off. `request_id` is the `X-Request-Id` of the download's response."""
    return paginate_list(failed_downloads(request.member), paging)


@router.post("/queries/{id}/cancel", response={202: Data[dict[str, str]]})
@allowed_while_suspended
def cancel_query(request: MemberRequest, id: str) -> JsonResponse:
    """End a query or a download. Its own request fails with `query_cancelled`, or breaks off."""
    scheduler.cancel_query(id, actor=request.member)
    return JsonResponse({"data": {"id": id}}, status=202)


def store_router(other_paths: Iterable[str]) -> Router:
    """The stores' own routes. One whose name is taken is left out, so that no package can replace a built-in route."""
    routes = Router(tags=["serving"])
    taken = {path.split("/")[3] for path in other_paths if path.startswith("/products/{name}/")}
    built_in_first = sorted(stores.installed().items(), key=lambda item: not item[1].__module__.startswith("engine."))
    for kind, plugin in built_in_first:
        if not (route := plugin.route):
            continue
        if (name := route.path.partition("/")[0]) in taken:
            logger.warning("The route of the store %s is left out: /products/{name}/%s is taken.", kind, name)
            type(plugin).route = None  # so that the Stores tab does not offer it
        else:
            taken.add(name)
            _add_store_route(routes, kind, route)
    return routes


def _add_store_route(routes: Router, kind: str, route: Route) -> None:
    base = MajorParams if route.by_key else FilterParams
    model: Any = create_model(f"{kind.title()}Params", __base__=(route.options, base)) if route.options else base

    def rows(request: MemberRequest, name: str, params: Query[model]) -> JsonResponse:
        table, filters = _table_to_read(request, name, params), parse_filters(params.filter)
        window = PageWindow(*params.window())
        return _page_response(read_store(request.member, table, kind, window, options=params, filters=filters))

    def one_row(request: MemberRequest, name: str, key: str, params: Query[model]) -> JsonResponse:
        table = _table_to_read(request, name, params)
        page = read_store(request.member, table, kind, PageWindow(0, 1), options=params, key=key)
        return JsonResponse({"data": page.rows[0], "meta": _meta(page.freshness)})

    view, suffix, response = (one_row, "/{text:key}", OneRow) if route.by_key else (rows, "", Rows)
    view.__name__, view.__doc__ = route.path, route.description
    routes.get(f"/products/{{name}}/{route.path}{suffix}", response=response)(view)


@router.get("/products/{name}/changes", response=Rows)
def changes(request: MemberRequest, name: str, params: Query[ChangesParams]) -> JsonResponse:
    """What changed between two snapshots. Each row's `_change` is `added`, `removed`, `before` or `after`."""
    table, window = _table_to_read(request, name, params), PageWindow(*params.window())
    page, counts = lake.read_changes(request.member, table, params.old, params.new, window)
    return _page_response(page, added=counts["added"], removed=counts["removed"], changed=counts["after"])


@router.get("/products/{name}/snapshots")
def snapshots(request: MemberRequest, name: str, params: Query[PageParams]) -> Page[SnapshotOut]:
    """The published snapshots that can still be read, newest first."""
    publications, kept = queries.kept_publications(_table_to_read(request, name, params))

    def describe(publication: Publication) -> SnapshotOut:
        return SnapshotOut(
            snapshot_id=publication.snapshot_id,
            published_at=str(wire.scalar(publication.published_at)),
            run_id=publication.run_id,
            version=publication.run.version.number,
            rows=kept[publication.snapshot_id].row_count,
            bytes=kept[publication.snapshot_id].size,
        )

    return paginate(publications, params, describe)


@router.get("/products/{name}/stores")
def list_stores(request: MemberRequest, name: str, params: Query[PageParams]) -> Page[StoreOut]:
    table = table_of(find_product(name), params.major)

    def describe(projection: Projection) -> StoreOut:
        lag = None if projection.lag is None else projection.lag.total_seconds()
        error = projection.error or stores.why_disabled(projection.kind, table.product.classification)
        return StoreOut.of(projection, type=projection.kind, lag_seconds=lag, error=error)

    return paginate(table.projections.filter(dropped=False).order_by("id"), params, describe)


@router.post("/products/{name}/stores/{type}/rebuild", response={202: Data[dict[str, str]]})
def rebuild(request: MemberRequest, name: str, type: StoreKind, params: Query[MajorParams]) -> JsonResponse:
    """Load a store afresh from the lake. A lookup keeps its history."""
    actions.rebuild_store(table_of(find_product(name), params.major), type, actor=request.member)
    return JsonResponse({"data": {"type": type, "state": StoreState.BEHIND}}, status=202)
