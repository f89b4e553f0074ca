from products.access.models import proxies  # noqa: F401  (it declares the triggers on other apps' tables)
from products.access.models.changes import AccessChange
from products.access.models.grants import Approval, Derivation, Grant, Reader
from products.access.models.masks import Clearance, DerivedColumn

__all__ = ["AccessChange", "Approval", "Clearance", "Derivation", "DerivedColumn", "Grant", "Reader"]
