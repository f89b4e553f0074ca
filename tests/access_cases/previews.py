from datetime import timedelta

from django.utils import timezone

from engine.manifests.arrow import schema_of
from products.previews.audience import Audience
from products.previews.models import Preview
from products.previews.outcome import Outcome
from tests.access_cases.cast import DEVELOPERS_WHO_SEE_SCHEMA, MEMBERS, OWNER, READERS, case
from tests.access_cases.deploys import plan, replacement_files
from tests.access_cases.scenario import CANARY_CELLS


def preview(scenario):
    """One that has ended, and whose log quotes a cell and a column."""
    now, product = timezone.now(), scenario.product
    times = {"started_at": now, "ended_at": now, "expires_at": now + timedelta(hours=1)}
    made = Preview.objects.create(folders=[], reads=[product.pk], made_by=scenario.owner, **times)
    made.products.create(
        domain=product.domain,
        name=product.name,
        version="1.2.0",
        table=scenario.table,
        is_edited=True,
        status="succeeded",
        audience_json=Audience(products={product.pk}).as_json(),
        outcome_json=Outcome(log=f"{scenario.column} = {CANARY_CELLS[scenario.level]}").model_dump_json(),
        files=[],
        arrow_schema=schema_of(scenario.table.definition.output).serialize().to_pybytes(),
    )
    return made.pk


def select_all(scenario):
    return {"sql": f"SELECT * FROM {scenario.name}"}


CASES = [
    case("previews:preview", MEMBERS, pk=preview),
    case("previews:query", MEMBERS, pk=preview),
    case("POST previews:query", READERS, pk=preview, send=select_all, refused=(404, 422), auditor_too=True),
    case("POST previews:of_plan", OWNER, pk=plan),
    case(
        "POST /previews",
        DEVELOPERS_WHO_SEE_SCHEMA,
        send=lambda scenario: {"products": [replacement_files(scenario)]},
        refused=(403, 422),
    ),
    case("/previews/{id}", MEMBERS, id=preview),
    case("POST /previews/{id}/query", READERS, id=preview, send=select_all, auditor_too=True),
    case("/plans/{id}/preview", OWNER, id=plan),
]
