from django.db.models import Case, F, Q, QuerySet, When

from products.registry.graph import ancestors, descendants
from products.registry.models import RUNNING, Binding, Product, Table
from tenants.errors import Conflict, NotFound

__all__ = [
    "ancestors",
    "bindings_of",
    "consumers_of",
    "descendants",
    "find_product",
    "get_product",
    "products",
    "running_tables",
    "status_of",
    "table_of",
    "table_to_read",
    "tables",
]


def products() -> QuerySet[Product]:
    return Product.objects.select_related("owner", "table__version")


def get_product(domain: str, name: str) -> Product:
    return find_product(f"{domain}.{name}")


def find_product(reference: str) -> Product:
    """The product called `name` or `domain.name`. A retired product leaves its bare name to a namesake."""
    domain, _, name = reference.rpartition(".")
    named = products().filter(name=name)
    found = list(named.filter(domain=domain) if domain else named.order_by("domain"))
    match [product for product in found if product.lifecycle != Product.Lifecycle.RETIRED] or found:
        case []:
            raise NotFound(f"There is no product called {reference}.")
        case [product]:
            return product
        case several:
            names = [product.full_name for product in several]
            raise Conflict(f"{name} could be {' or '.join(names)}.", code="ambiguous_name", matches=names)


def status_of(prefix: str = "") -> Case:
    """`Product.status` in SQL. From another model, `prefix` leads to the product: `"product__"`."""
    running = Q(**{f"{prefix}lifecycle__in": RUNNING})
    return Case(When(running, then=F(f"{prefix}table__health")), default=F(f"{prefix}lifecycle"))


def tables() -> QuerySet[Table]:
    return Table.objects.select_related("product__owner", "version")


def running_tables() -> QuerySet[Table]:
    return tables().filter(live=True, product__lifecycle__in=RUNNING)


def table_of(product: Product, major: int | None = None) -> Table:
    """The table of a major, by default the newest."""
    if product.table is None:
        raise Conflict(f"{product} is registered, but has not been deployed.", code="not_deployed")
    if major is None or major == product.table.major:
        product.table.product = product
        return product.table
    if table := tables().filter(product=product, major=major).first():
        return table
    raise NotFound(f"{product} has no major version {major}.")


def table_to_read(product: Product, major: int | None = None) -> Table:
    """The table that a reader gets. By default that is the newest major to have published: a new one starts empty."""
    table = table_of(product, major)
    if major is not None or (table.snapshot_id is not None and not table.filling):
        return table
    published = tables().filter(product=product, snapshot_id__isnull=False)
    # Some days are better than a major that has ended, but not than one that has them all.
    return published.order_by("-live", "filling", "-major").first() or table


def bindings_of(table: Table) -> QuerySet[Binding]:
    """What a table reads: its inputs in the manifest's order, then the products that its checks refer to."""
    return table.bindings.select_related("upstream__product__owner", "upstream__version", "connection").order_by("pk")


def consumers_of(product: Product) -> QuerySet[Binding]:
    """The bindings by which live tables read any major of a product."""
    live = Binding.objects.filter(upstream__product=product, table__live=True)
    related = live.select_related("table__product__owner", "table__version", "upstream__version")
    return related.order_by("table__product__name", "table__major", "pk")
