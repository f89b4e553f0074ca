from datetime import timedelta

from django.utils import timezone

from products.deploys.actions.approvals import expire_unapproved
from products.deploys.deployment import execute_deployment
from products.deploys.majors import advance_retirement
from products.deploys.models import Plan
from tenants.background import for_each_tenant, periodic
from tenants.scoping import across_tenants

__all__ = ["advance_retirement", "execute_deployment", "expire_approvals", "forget_plans"]

# Versions and the audit log are the lasting record of a deploy.
PLANS_KEPT = timedelta(days=30)


@periodic(timedelta(hours=6))
def forget_plans() -> None:
    with across_tenants():
        Plan.objects.filter(made_at__lt=timezone.now() - PLANS_KEPT).only("pk").delete()


@periodic(timedelta(hours=1))
def expire_approvals() -> None:
    for_each_tenant(expire_unapproved)
