from dataclasses import field
from datetime import datetime

from products.deploys.models import Deployment
from products.registry.events import ProductEvent, VersionEvent
from tenants.event_types import TypedEvent


class ProductRegistered(ProductEvent, type="product.registered"):
    version: str


class ProductPaused(ProductEvent, type="product.paused"):
    reason: str


class ProductResumed(ProductEvent, type="product.resumed"): ...


class ProductDeprecated(ProductEvent, type="product.deprecated"):
    notice: str


class ProductReinstated(ProductEvent, type="product.reinstated"): ...


class DeploymentFailed(TypedEvent[Deployment], type="deployment.failed"):
    products: list[str]


class ApprovalEvent(TypedEvent[Deployment]):
    deployment: str = field(init=False)
    products: list[str] = field(init=False)
    versions: list[str] = field(init=False)

    def describe(self, deployment: Deployment) -> Deployment:
        changed = deployment.plan.report.changed
        self.deployment = str(deployment.pk)
        self.products = [f"{entry.domain}.{entry.name}" for entry in changed]
        self.versions = [entry.version for entry in changed]
        return deployment


class ApprovalRequested(ApprovalEvent, type="deployment.approval_requested"):
    teams: list[str]


class DeploymentApproved(ApprovalEvent, type="deployment.approved"):
    teams: list[str]


class DeploymentRejected(ApprovalEvent, type="deployment.rejected"): ...


class UpstreamChanged(VersionEvent):
    """For the owners of the subject, which reads `upstream`. `reason` is a whole sentence."""

    input: str
    upstream: str
    reason: str


class InputDeprecated(UpstreamChanged, type="input.deprecated"): ...


class InputExpiring(UpstreamChanged, type="input.expiring"):
    ends_at: datetime


class InputMoved(UpstreamChanged, type="input.moved"): ...


class InputBecameUnavailable(UpstreamChanged, type="input.unavailable"): ...
