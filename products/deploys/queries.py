from uuid import UUID

from django.db.models import Q, QuerySet

from products.deploys.models import Deployment, Plan, Registration
from products.registry.models import Product, Table, Version
from products.registry.queries import tables
from tenants.errors import NotFound
from tenants.models import Member


def get_plan(plan_id: UUID, *, member: Member) -> Plan:
    """A plan holds files and schemas as its maker was allowed to see them, so nobody else finds it."""
    if plan := Plan.objects.filter(pk=plan_id, made_by=member).first():
        return plan
    raise NotFound("You have no such plan.")


def get_deployment(deployment_id: UUID, *, member: Member) -> Deployment:
    own = Deployment.objects.filter(plan__made_by=member).select_related("plan")
    if deployment := own.defer("plan__folders", "plan__footing").filter(pk=deployment_id).first():
        return deployment
    raise NotFound("You have no such deployment.")


def versions_of(product: Product) -> QuerySet[Version]:
    """The last deployed comes first."""
    return product.versions.select_related("deployed_by__user").defer("files").order_by("-pk")


def get_version(product: Product, number: str) -> Version:
    if version := product.versions.filter(number=number).first():
        return version
    raise NotFound(f"{product.name} has no version {number}.")


def live_tables(product: Product) -> dict[int, Table]:
    """By the id of the live version, newest major first."""
    return {table.version_id: table for table in tables().filter(product=product, live=True).order_by("-major")}


def waiting_registration(product: Product) -> Registration | None:
    """Registered files, unless a deploy has overtaken them."""
    registration = Registration.objects.filter(product=product).defer("files").first()
    if registration is None:
        return None
    overtaking = Q(number=registration.number) | Q(deployed_at__gt=registration.registered_at)
    return None if product.versions.filter(overtaking).exists() else registration
