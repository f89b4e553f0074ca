from django.db.models import QuerySet

from products.registry.models import Product
from tenants.errors import Conflict, NotFound


def products() -> QuerySet[Product]:
    return Product.objects.select_related("owner", "table__version")


def get_product(domain: str, name: str) -> Product:
    return find_product(f"{domain}.{name}")


def find_product(reference: str) -> Product:
    """The product called `name` or `domain.name`."""
    domain, _, name = reference.rpartition(".")
    named = products().filter(name=name)
    match list(named.filter(domain=domain) if domain else named.order_by("domain")):
        case []:
            raise NotFound(f"There is no product called {reference}.")
        case [product]:
            return product
        case several:
            names = [product.full_name for product in several]
            raise Conflict(f"{name} could be {' or '.join(names)}.", code="ambiguous_name", matches=names)
