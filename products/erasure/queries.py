from django.db.models import QuerySet

from products.erasure.models import Erasure
from products.registry.models import Product
from tenants.errors import first_or_not_found
from tenants.models import Member
from tenants.roles import require_developer


def erasures_of(product: Product, *, viewer: Member) -> QuerySet[Erasure]:
    _require_viewer(viewer, product)
    return _erasures().filter(product=product).order_by("-pk")


def find_erasure(pk: int, *, viewer: Member) -> Erasure:
    erasure = first_or_not_found(_erasures().filter(pk=pk), f"There is no erasure {pk}.")
    _require_viewer(viewer, erasure.product)
    return erasure


def _erasures() -> QuerySet[Erasure]:
    return Erasure.objects.select_related("product__owner", "suppression", "requested_by__user")


def _require_viewer(viewer: Member, product: Product) -> None:
    if not viewer.can_audit:
        require_developer(viewer, product.owner)
