from collections.abc import Iterable

from django.db.models import Count, Q, QuerySet

from products.connections.models import UPLOADS, Connection
from tenants.classification import Classification
from tenants.errors import NotFound


def uploads() -> Connection:
    """The connection that every tenant has. Its row is made when it is first wanted."""
    built_in = {
        "connector_type": UPLOADS,
        "classification": Classification.PUBLIC,
        "health": Connection.Health.HEALTHY,
    }
    return Connection.objects.get_or_create(built_in, name=UPLOADS)[0]


def connections() -> QuerySet[Connection]:
    uploads()
    in_use = Count("bindings__table__product", filter=Q(bindings__table__live=True), distinct=True)
    return Connection.objects.annotate(product_count=in_use).prefetch_related("teams").order_by("name")


def by_name(names: Iterable[str]) -> dict[str, Connection]:
    found = Connection.objects.filter(name__in=names).prefetch_related("teams")
    return {UPLOADS: uploads()} | {connection.name: connection for connection in found}


def get_connection(name: str) -> Connection:
    if connection := connections().filter(name=name).first():
        return connection
    raise NotFound(f"There is no connection called {name}.")
