"""Building a table's stores. Nothing here checks access."""

from dataclasses import replace
from typing import Any

from django.conf import settings
from django.utils.crypto import salted_hmac

from engine.manifests import Definition
from engine.policy import Policy
from engine.stores.plugin import StoreContext, load_plugin
from engine.stores.protocol import Store, StoreTarget
from products.access.policies import default_policy
from products.access.queries import readers
from products.registry.lake import lake_table
from products.registry.models import Table
from tenants.errors import Forbidden, NotFound
from tenants.models import Tenant
from tenants.scoping import current_tenant


def build_store(
    table: Table, kind: str, definition: Definition | None = None, *, policy: Policy | None = None
) -> Store:
    """`definition` is that of the table's live version, unless it is given. `policy` is that of its reader."""
    plugin, context = load_plugin(kind, settings), store_context(table, kind, definition)
    if policy and policy.hides_anything:
        if not plugin.applies_policy:
            message = f"The {kind} store cannot apply your masks or row filter. Read {table.product}'s rows instead."
            raise Forbidden(message, code="values_hidden")
        context = replace(context, target=replace(context.target, policy=policy))
    store: Store = plugin.build(context)
    return store


def load_policy(table: Table, kind: str) -> Policy:
    """A server that answers readers without asking the portal is given masked rows."""
    plugin = load_plugin(kind, settings)
    return default_policy(table.product) if plugin.follows_readers or plugin.follows_classification else Policy()


def store_context(table: Table, kind: str, definition: Definition | None = None) -> StoreContext[Any]:
    definition = definition or table.definition
    if (config := definition.serving.stores.get(kind)) is None:
        raise NotFound(f"{definition.name} has no {kind} endpoint. Add one to its serving.yaml.", code="no_endpoint")
    return StoreContext(
        config,
        StoreTarget(table.tenant_id, table.pk, definition, load_policy=load_policy(table, kind)),
        table.product.classification,
        tenant_archived=current_tenant().state == Tenant.State.ARCHIVED,
        lake_name=lambda: lake_table(table).identifier,
        readers=lambda: set(readers(table.product, of_every_row=True).values_list("user__email", flat=True)),
        secret=lambda purpose: salted_hmac(purpose, str(table.tenant_id), algorithm="sha256").hexdigest(),
    )
