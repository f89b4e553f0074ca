from products.runs.models import Run
from tenants.models import Member
from tenants.outbox import record_event


def announce(type: str, run: Run, *, actor: Member | None = None, **payload: object) -> None:
    """Record an event about a run. A payload goes to anyone who subscribes, so it holds nothing from the rows."""
    product = run.table.product
    record_event(
        type,
        subject=product,
        actor=actor,
        product_id=product.pk,
        product=product.name,
        domain=product.domain,
        table_id=run.table_id,
        run_id=run.pk,
        day=run.day,
        **payload,
    )
