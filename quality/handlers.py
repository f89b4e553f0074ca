from quality import scores
from tenants.models import Event
from tenants.outbox import consumer


@consumer("score", "run.finished", at_once=True)
def count_results(event: Event) -> None:
    scores.count_run(event.payload["run_id"], event.payload["product_id"])
