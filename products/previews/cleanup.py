"""Ending previews. One that has expired is shown to nobody, and stops if it is being built."""

from django.db.models import QuerySet
from django.utils import timezone

from products.ingest import storage
from products.previews.models import Preview
from products.registry.models import Product
from tenants.locks import try_lock


def expire(previews: QuerySet[Preview]) -> None:
    previews.filter(expires_at__gt=timezone.now()).update(expires_at=timezone.now())


def previews_holding(product_id: int) -> QuerySet[Preview]:
    return Preview.objects.filter(reads__contains=[product_id])


def discard_previews_holding(product: Product) -> bool:
    """Delete every preview that holds the product's rows, or rows made from them. Call it in no transaction.

    Call it once the rows have left the lake, or a new preview could read them again. It returns False while
    one of the previews is still stopping: call it again.
    """
    holding = previews_holding(product.pk)
    expire(holding)
    return delete_expired(holding)


def delete_expired(previews: QuerySet[Preview]) -> bool:
    """Returns whether all are gone."""
    expired = previews.filter(expires_at__lte=timezone.now())
    for preview in expired.only("pk"):
        with try_lock(preview.files_lock) as is_idle:
            if is_idle:
                storage.delete_folder(preview.storage_folder)
                preview.delete()
    return not expired.exists()
