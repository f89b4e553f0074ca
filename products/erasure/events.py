from dataclasses import field

from products.erasure.models import Erasure
from products.registry.events import ProductFields
from products.registry.models import Product


class ErasureEvent(ProductFields[Erasure]):
    erasure_id: int = field(init=False)

    def describe(self, erasure: Erasure) -> Product:
        self.erasure_id = erasure.pk
        return self.set_product(erasure.product)


class ErasureRequested(ErasureEvent, type="erasure.requested"):
    confirmed: list[str]


class ErasureStalled(ErasureEvent, type="erasure.stalled"):
    waiting_for: str


class ErasureFinished(ErasureEvent, type="erasure.finished"): ...
