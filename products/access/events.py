from dataclasses import field
from datetime import datetime

from products.access.models import Clearance, Grant
from products.registry.events import ProductEvent, ProductFields
from products.registry.models import Product


class GrantEvent(ProductFields[Grant]):
    grant: int = field(init=False)
    team: str | None = field(init=False)
    user: str | None = field(init=False)
    expires_at: datetime | None = field(init=False)
    waiting_for: list[str] = field(init=False)
    reason: str | None = field(init=False, default=None)
    note: str | None = field(init=False, default=None)
    # Every member sees events, so the names and the filter itself are kept in the access history.
    unmasked_columns: int = field(init=False, default=0)
    has_row_filter: bool = field(init=False, default=False)

    def describe(self, grant: Grant) -> Grant:
        self.set_product(grant.product)
        self.grant, self.team, self.user = grant.pk, grant.team_slug, grant.member.email if grant.member else None
        self.expires_at, self.waiting_for = grant.expires_at, grant.waiting_for
        self.reason, self.note = grant.reason or None, grant.end_note or None
        self.unmasked_columns, self.has_row_filter = len(grant.unmask), bool(grant.row_filter)
        return grant


class GrantRequested(GrantEvent, type="grant.requested"): ...


class GrantEndorsed(GrantEvent, type="grant.endorsed"): ...


class GrantApproved(GrantEvent, type="grant.approved"): ...


class GrantSuspended(GrantEvent, type="grant.suspended"): ...


class GrantDenied(GrantEvent, type="grant.denied"): ...


class GrantRevoked(GrantEvent, type="grant.revoked"): ...


class GrantReplaced(GrantEvent, type="grant.replaced"): ...


class GrantExpired(GrantEvent, type="grant.expired"): ...


class ProductOwnerChanged(ProductEvent, type="product.owner_changed"):
    before: str
    owner: str


class ProductReclassified(ProductEvent, type="product.reclassified"):
    before: str
    classification: str
    cause: str | None


class ProductMasksChanged(ProductEvent, type="product.masks_changed"):
    masks: dict[str, str] | None  # None for a restricted product, which hides its schema


class ClearanceEvent(ProductFields[Clearance]):
    clearance: int = field(init=False)
    consumer: str = field(init=False)
    note: str | None = field(init=False)

    def describe(self, clearance: Clearance) -> Product:
        self.clearance, self.consumer, self.note = clearance.pk, clearance.consumer, clearance.note or None
        return self.set_product(clearance.source)


class ClearanceRequested(ClearanceEvent, type="clearance.requested"): ...


class ClearanceApproved(ClearanceEvent, type="clearance.approved"): ...


class ClearanceDenied(ClearanceEvent, type="clearance.denied"): ...


class ClearanceRevoked(ClearanceEvent, type="clearance.revoked"): ...
