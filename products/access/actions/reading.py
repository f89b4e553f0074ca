"""The one way to rows, and to the samples, observed values, check messages and logs that can quote them."""

from collections.abc import Collection, Iterable, Mapping

from products.access.actions.masks import mask_what_a_run_derives
from products.access.input_access import runs_as, why_denied
from products.access.models import Reader
from products.access.policies import policy_for
from products.access.queries import can_see_schema, teams_of
from products.access.table_view import NoAccess, TableView
from products.registry.models import Binding, Product, Table
from products.registry.queries import bindings_of
from tenants.audit import record_audit_entry
from tenants.classification import SENSITIVE
from tenants.errors import Forbidden, Invalid
from tenants.models import Member


def open_table(
    reader: Member,
    target: Table | Product,
    *,
    via: str,
    as_of: str | None = None,
    required: bool = True,
    view_as: Reader | None = None,
) -> TableView:
    """Check access, log a sensitive read, and pin a snapshot. `via` names the path, such as "export".

    Call it once for a request, and in no transaction that may roll back once the rows have left.
    A page that only hides its values passes `required=False`: a denied reader then gets a view that gives nothing.
    With `view_as`, an owner gets what that member or team would.
    """
    view = _view_as(reader, target, view_as) if view_as else _view_for(reader, target)
    if required:
        view.require_access()
    if not view.is_denied:
        _log_reads([view], actor=reader, via=via, **_viewed_as(view_as))
    return view.as_of(as_of) if as_of else view


def open_tables(
    reader: Member, tables: Mapping[str, Table], *, via: str, view_as: Reader | None = None
) -> dict[str, TableView]:
    """Open all of the tables or none, so that the log records no read that was never answered."""
    views = {
        table: _view_as(reader, table, view_as) if view_as else _view_for(reader, table)
        for table in dict.fromkeys(tables.values())
    }
    for view in views.values():
        view.require_access()
    _log_reads(views.values(), actor=reader, via=via, **_viewed_as(view_as))
    return {name: views[table] for name, table in tables.items()}


def open_for_run(table: Table, bindings: Collection[Binding], *, run_id: object) -> dict[Table, TableView]:
    """Open the run's own table, and those that it reads. Raises unless it still has access to all of its inputs."""
    views = _run_views(table, bindings)
    others = [view for view in views.values() if view.product != table.product]
    mask_what_a_run_derives(table, bindings, {view.product: view.policy.opens(view.product.masks) for view in others})
    _log_reads(others, actor=None, via="run", run=str(run_id), consumer=table.product.full_name)
    return views


def why_run_denied(table: Table) -> str | None:
    """Why the table may not run now, if it may not. Logs nothing."""
    try:
        _run_views(table, bindings_of(table))
    except Forbidden as refusal:
        return refusal.message
    return None


def sees_everything(member: Member, product: Product) -> bool:
    """`TableView.is_unrestricted`, for deciding what to offer. Logs nothing."""
    return _view_for(member, product).is_unrestricted


def may_view_as(member: Member, product: Product) -> bool:
    """Only an owner or an admin from whom nothing is hidden, so that it can show them nothing new."""
    return (member.is_admin or product.owner_id in member.team_ids) and sees_everything(member, product)


def require_schema(member: Member, product: Product) -> None:
    if not can_see_schema(member, product):
        raise NoAccess(member, product)


def _view_for(reader: Reader, target: Table | Product) -> TableView:
    """Decides what a reader sees of a table, for people and for runs."""
    product = target.product if isinstance(target, Table) else target
    policy = policy_for(reader, product)
    return TableView(
        target, policy, denied_to=None if policy else reader, for_owner=product.owner_id in teams_of(reader)
    )


def _view_as(member: Member, target: Table | Product, other: Reader) -> TableView:
    view = _view_for(other, target)
    if not may_view_as(member, product := view.product):
        raise Forbidden(
            f"Only a member of {product.owner}, or an admin, who sees all of {product} may view it as another."
        )
    if view.is_denied:
        raise Invalid(why_denied(other, product), field="view_as")
    return view


def _viewed_as(other: Reader | None) -> dict[str, str]:
    return {"view_as": str(other)} if other else {}


def _run_views(table: Table, bindings: Iterable[Binding]) -> dict[Table, TableView]:
    product, views = table.product, {table: TableView(table)}
    for binding in bindings:
        if binding.connection and not binding.connection.is_open_to(product.owner_id):
            refusal = f"{product.owner} may no longer use the connection {binding.connection}. An admin can allow it."
            raise Forbidden(refusal, code="access_revoked")
        if (source := binding.upstream) and source not in views:
            views[source] = TableView(source) if source.product == product else _view_for(runs_as(table), source)
            if views[source].is_denied:
                raise Forbidden(why_denied(runs_as(table), source.product), code="access_revoked")
    return views


def _log_reads(views: Iterable[TableView], *, actor: Member | None, **details: object) -> None:
    for product in dict.fromkeys(view.product for view in views):
        if product.classification in SENSITIVE:
            record_audit_entry(
                "product.read", subject=product, actor=actor, classification=product.classification, **details
            )
