from products.previews.cleanup import discard_previews_holding
from products.registry.copies import CopyRemains, ErasureScope, holds_rows


@holds_rows("Previews")
def erase_previews(scope: ErasureScope) -> None:
    if stopping := [product.name for product in scope.products if not discard_previews_holding(product)]:
        raise CopyRemains(f"A preview of {stopping[0]} is still stopping.")
