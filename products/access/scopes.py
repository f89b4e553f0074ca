"""A grant's `unmask` and `row_filter`: checking them, saying what they come to, and who may be shown them."""

from collections.abc import Iterable

from engine.manifests.problems import quoted, suggest
from engine.policy import Policy, Scope
from engine.row_filters import InvalidRowFilter, filter_sql, parse_filter
from products.access.models import Grant, Reader
from products.access.policies import policy_for
from products.access.queries import can_see_schema, reads_without_grant
from products.registry.models import Product
from products.registry.queries import table_of, table_to_read
from tenants.errors import Invalid
from tenants.models import Member


def make_scope(unmask: Iterable[str], row_filter: str) -> Scope:
    """In the form that is stored, so that equal scopes compare equal. Nothing here depends on a product."""
    scope = Scope(tuple(sorted(set(unmask))), row_filter.strip().replace("\r\n", "\n"))
    if wrong := next((name for name in scope.unmask if not name.isidentifier() or len(name) > 63), None):
        raise Invalid(f"{quoted(wrong)} is not a column's name.", field="unmask")
    if scope.row_filter:
        try:
            parse_filter(scope.row_filter)
        except InvalidRowFilter as error:
            raise Invalid(str(error), field="row_filter") from None
    return scope


def validate_scope(scope: Scope, product: Product, reader: Reader) -> None:
    """Its errors name columns."""
    masks = product.masks
    for name in scope.unmask:
        if name not in masks:
            fix = suggest(name, masks, f"These are: {', '.join(masks)}." if masks else "It has none.")
            raise Invalid(f"{quoted(name)} is not a masked column of {product}. {fix}", field="unmask")
    if not scope.row_filter:
        return
    if reads_without_grant(reader, product) and not scope.unmask:
        message = f"{product} is {product.classification}, so {reader} reads every row of it with no grant."
        raise Invalid(
            f"{message} Raise it to confidential first, or the filter would hide nothing.", field="row_filter"
        )
    try:
        for table in {table_of(product), table_to_read(product)}:
            filter_sql(scope.row_filter, table.definition.output.types)
    except InvalidRowFilter as error:
        raise Invalid(str(error), field="row_filter") from None


def require_narrower(scope: Scope, grant: Grant) -> None:
    """One team's approval cannot be stretched by another's."""
    approved = "Another approval was already given, so this request can only be narrowed."
    if not set(scope.unmask) <= set(grant.unmask):
        raise Invalid(f"{approved} Unmask no more than it does.", field="unmask")
    if grant.row_filter not in ("", scope.row_filter):
        raise Invalid(f"{approved} Keep its row filter, or deny it.", field="row_filter")


def fits_columns(grant: Grant) -> bool:
    """False once a deploy has taken away a column that the row filter needs."""
    try:
        return not grant.row_filter or bool(
            filter_sql(grant.row_filter, table_of(grant.product).definition.output.types)
        )
    except InvalidRowFilter:
        return False


def can_see_scope(member: Member, grant: Grant) -> bool:
    """A filter can hold values, so it is for the grant's holders, those who decide on it, and auditors."""
    if grant.scope == Scope() or member.pk in (grant.member_id, grant.requested_by_id):
        return True
    teams = member.team_ids
    decides = member.is_admin or any(each.product.owner_id in teams for each in grant.approvals.all())
    if grant.team_id in teams or (decides and member.can_build and grant.state == Grant.State.PENDING):
        return True
    return (decides or member.can_audit) and can_see_schema(member, grant.product)


def summarize_grant(grant: Grant) -> str:
    """For whoever approved it. Grants add up, so a filter may hide less than they expect."""
    if grant.waiting_for:
        return f"Approved. {grant.reader} can read {grant.product} once {' and '.join(grant.waiting_for)} agrees too."
    granted = f"{grant.reader} can now read {grant.product}"
    policy = policy_for(grant.reader, grant.product)
    if not policy or not (policy.hides_anything or grant.row_filter):
        return f"{granted}."
    seen = f"{granted}: {describe_policy(policy, with_names=False)}."
    wider = grant.row_filter and policy.row_filters != (grant.row_filter,)
    return f"{seen} This grant adds to the access that they had, and takes none away." if wider else seen


def describe_policy(policy: Policy, *, with_names: bool = True) -> str:
    """Such as "some rows, with email masked". It quotes no filter."""
    rows = "some rows" if policy.row_filters else "every row"
    if not (policy.masks and with_names):
        return f"{rows}, with some columns masked" if policy.masks else rows
    names = (f"{name} (on some rows)" if name in policy.open_where else name for name in policy.masks)
    return f"{rows}, with {', '.join(names)} masked"
