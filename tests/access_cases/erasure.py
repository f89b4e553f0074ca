from products.erasure.models import Erasure
from products.ingest.models import Suppression
from tests.access_cases.cast import DEVELOPERS, case

VIEWERS = DEVELOPERS | {"auditor"}
KEY = {"key": "id:1"}


def erasure(scenario):
    key = {"column": "id", "digest": "0", "length": 1, "is_integer": True}
    suppression, _ = Suppression.objects.get_or_create(product=scenario.product, **key)
    asked = {"product": scenario.product, "requested_by": scenario.owner, "reason": "Ticket 7"}
    return Erasure.objects.get_or_create(suppression=suppression, **asked)[0].pk


CASES = [
    case("erasure:list", VIEWERS),
    case("erasure:erase", DEVELOPERS),
    case("POST erasure:erase", DEVELOPERS, send={"column": "id", "key": "1", "reason": "Ticket 7"}),
    case("erasure:detail", VIEWERS, pk=erasure),
    case("/products/{name}/erasures", VIEWERS),
    case("POST /products/{name}/erasures/preview", DEVELOPERS, send=KEY),
    case("POST /products/{name}/erasures", DEVELOPERS, send=KEY | {"reason": "Ticket 7"}),
    case("/erasures/{erasure_id}", VIEWERS, erasure_id=erasure),
]
