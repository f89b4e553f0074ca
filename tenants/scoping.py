"""The tenant in scope. A query on a tenant's model raises without one."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import django_scopes

if TYPE_CHECKING:
    from tenants.models import Tenant


def in_tenant(tenant: "Tenant") -> AbstractContextManager[None]:
    scope: AbstractContextManager[None] = django_scopes.scope(tenant=tenant)
    return scope


def across_tenants() -> AbstractContextManager[None]:
    """For sweeps and sign-in, which must find their rows before they know the tenant."""
    scope: AbstractContextManager[None] = django_scopes.scopes_disabled()
    return scope


def current_tenant() -> "Tenant":
    """The tenant in scope. Raw SQL must filter by it itself."""
    scope = django_scopes.get_scope()
    if not scope.get("_enabled", True) or scope.get("tenant") is None:
        raise django_scopes.ScopeError("No tenant is in scope.")
    tenant: Tenant = scope["tenant"]
    return tenant
