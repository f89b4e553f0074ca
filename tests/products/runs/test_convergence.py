"""Whatever the order in which workers, uploads and crashes interleave, a mesh ends up equal to its source."""

import random
from collections import Counter
from datetime import date, timedelta

import pytest
from django.db.models import F

from products.runs.models import Block, Run
from products.runs.scheduling.claims import claim_next
from products.runs.working.execution import execute
from tests.support.products import check, product, product_input, upload_input

DAYS = [date(2027, 3, day) for day in (1, 2, 3)]
SHAPE = {"columns": {"day": "date", "amount": "integer"}, "output": {"partitioning": [{"field": "day"}]}}
BAD = 1000


def daily(name, inputs, sql, **options):
    summed = f"SELECT $partition_date AS day, sum(amount)::BIGINT AS amount FROM ({sql}) HAVING count(*) > 0"
    mapped = [product_input(each, partition_mapping=mapping, timeout="1d") for each, mapping in inputs.items()]
    return product(name, inputs=mapped, sql=summed, **SHAPE, **options)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))])
def test_a_mesh_converges(mesh, clock, seed):
    patient = {"compute": {"retry": {"max_attempts": 100}}}
    columns = {"id": "integer", "day": "date", "amount": "integer"}
    source = upload_input(mode="append", primary_key="id")
    small = [check("range", column="amount", max=BAD - 1)]
    whole = mesh.deploy(
        product("sales", columns=columns, inputs=[source], output=SHAPE["output"], **patient),
        daily("checked", {"sales": "same_day"}, "FROM sales", checks=small, **patient),
        daily("late", {"sales": "previous_day"}, "FROM sales", **patient),
        daily("tip", {"checked": "same_day", "late": "same_day"}, "FROM checked UNION ALL FROM late", **patient),
        product("whole", inputs=["tip"], **SHAPE, **patient),
    )
    chance, rows, claims = random.Random(seed), {}, []

    def sell(id, day, amount):
        rows[id] = (day, amount)
        mesh["sales"].upload(f"id,day,amount\n{id},{day},{amount}\n", work=False)

    for _ in range(40):
        match chance.choices(["sell", "claim", "finish", "crash"], [3, 10, 10, 1])[0]:
            case "sell":
                sell(chance.randrange(3), chance.choice(DAYS), chance.choice([1, 2, 3, BAD]))
            case "claim" if claim := claim_next():
                claims.append(claim)
            case "finish" if claims:
                execute(claims.pop(chance.randrange(len(claims))))
            case "crash" if claims:
                Run.objects.filter(pk=chance.choice(claims).run.pk, status="running").update(due_at=F("created_at"))
        assert all(row["amount"] < BAD for row in mesh["checked"].rows())
    for id, (day, amount) in [*rows.items(), (9, (DAYS[0], BAD))]:
        if amount == BAD:
            sell(id, day, 7)
    for claim in claims:
        execute(claim)
    mesh.sweep()

    expected = Counter()
    for day, amount in rows.values():
        expected.update({day: amount, day + timedelta(1): amount})
    assert not Run.objects.filter(finished_at=None).exists()
    assert not Block.objects.filter(until=None).exists()
    assert (whole.status, {row["day"]: row["amount"] for row in whole.rows()}) == ("published", expected)
