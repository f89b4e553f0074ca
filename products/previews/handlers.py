from products.previews.cleanup import expire, previews_holding
from products.serving.events import RetentionApplied
from tenants.outbox import consumer


@consumer("previews.retention", at_once=True)
def expire_previews(event: RetentionApplied) -> None:
    """They may hold copies of the rows that have just expired."""
    expire(previews_holding(event.product_id))
