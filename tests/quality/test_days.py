from datetime import date

import pytest

from quality.models import Incident
from quality.oracle import explain
from tests.support.products import check, product, product_input, upload_input

MONDAY, TUESDAY, WEDNESDAY = (date(2027, 3, day) for day in (8, 9, 10))
BY_DAY = {"partitioning": [{"field": "day", "granularity": "month"}]}
TOTAL = "SELECT $partition_date AS day, sum(amount)::{} AS amount FROM sales HAVING count(*) > 0"


@pytest.mark.parametrize(
    ("kind", "sum_type", "checks"),
    [("check_failed", "BIGINT", [check("range", column="amount", max=100)]), ("run_failed", "TINYINT", [])],
)
def test_bad_days_are_one_cause_and_one_incident_until_the_last_is_mended(clock, mesh, kind, sum_type, checks):
    rows = upload_input(mode="append", primary_key="id")
    totals = mesh.deploy(
        product("sales", columns={"id": "integer", "day": "date", "amount": "integer"}, inputs=[rows], output=BY_DAY),
        product(
            "totals",
            columns={"day": "date", "amount": "integer"},
            inputs=[product_input("sales", partition_mapping="same_day")],
            sql=TOTAL.format(sum_type),
            checks=checks,
            output=BY_DAY,
        ),
    )

    def after_selling(*sold):
        mesh["sales"].upload("id,day,amount\n" + "".join(f"{day.day},{day},{amount}\n" for day, amount in sold))
        causes = [(cause.kind, sorted(cause.days)) for cause in explain(totals.product).causes]
        return causes, [incident.status for incident in Incident.objects.all()]

    assert after_selling((MONDAY, 900), (TUESDAY, 900), (WEDNESDAY, 1)) == ([(kind, [MONDAY, TUESDAY])], ["open"])
    assert after_selling((TUESDAY, 1)) == ([(kind, [MONDAY])], ["open"])
    assert after_selling((MONDAY, 1)) == ([], ["resolved"])
