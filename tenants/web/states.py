"""What a tenant's state allows. Every page and route is held to it here."""

from collections.abc import Callable
from typing import TypeVar

from tenants.errors import Forbidden
from tenants.web.request import MemberRequest

View = TypeVar("View", bound=Callable[..., object])

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


def reads_only(view: View) -> View:
    """For a POST that changes no data. It works in a suspended tenant, and its answer is never replayed."""
    vars(view)["reads_only"] = True
    return view


def while_suspended(view: View) -> View:
    """For a change that a suspended tenant still needs: taking access away, or an operator's own work."""
    vars(view)["while_suspended"] = True
    return view


def changes_data(request: MemberRequest, view: Callable[..., object]) -> bool:
    return request.method not in SAFE_METHODS and not hasattr(view, "reads_only")


def require_allowed(request: MemberRequest, view: Callable[..., object]) -> None:
    if not request.tenant.is_active and changes_data(request, view) and not hasattr(view, "while_suspended"):
        message = f"{request.tenant} is suspended: it can be read, but not changed, until an operator resumes it."
        raise Forbidden(message, code="tenant_suspended")
