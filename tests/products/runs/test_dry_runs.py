import pytest

from engine.manifests import load
from products.runs.dry_runs import dry_run
from products.runs.models import CheckResult, Run
from tenants.errors import Forbidden
from tests.support.people import make_member
from tests.support.products import check, product, product_input

NOT_POSITIVE = check("range", column="amount", max=0)


def test_a_dry_run_counts_rows_and_runs_checks_and_leaves_nothing(mesh, developer, settings):
    orders = mesh.deploy(product())
    orders.upload("id,amount\n2,900\n1,10\n")
    draft = load(product("draft", inputs=["orders"], checks=[check("range", column="amount", max=100)]))

    tried = dry_run(draft, actor=developer, upstreams={"orders": orders.table})

    assert tried.row_count == 2
    assert [result.passed for result in tried.results] == [False]
    assert (Run.objects.count(), CheckResult.objects.count(), list(settings.RUN_STAGING.glob("tmp*"))) == (1, 0, [])
    with pytest.raises(Forbidden):
        dry_run(draft, actor=make_member("admin"), upstreams={"orders": orders.table})


def test_bad_logic_or_a_bad_sample_is_an_answer_not_an_exception(developer, tmp_path):
    def tried(text):
        (sample := tmp_path / "rows.csv").write_text(text)
        draft = load(product(sql="SELECT id,\n  missing AS amount FROM rows"))
        return dry_run(draft, actor=developer, upstreams={}, files={"rows": sample})

    assert "missing" in tried("id\n1\n").error
    assert "Line 2" in tried("id,amount\n1\n2,3\n").error


def test_a_daily_product_is_tried_on_its_latest_day(mesh, developer):
    shape = {"columns": {"day": "date", "amount": "integer"}, "output": {"partitioning": [{"field": "day"}]}}
    sales = mesh.deploy(product("sales", **shape))
    sales.upload("day,amount\n2020-01-01,1\n2020-01-02,2\n")
    inputs = [product_input("sales", partition_mapping="previous_day")]
    draft = load(product(inputs=inputs, sql="SELECT day + 1 AS day, amount FROM sales", checks=[NOT_POSITIVE], **shape))
    tried = dry_run(draft, actor=developer, upstreams={"sales": sales.table})
    assert tried.results[0].sample == [{"day": "2020-01-03", "amount": 2}]


def test_a_draft_of_a_deployed_product_reads_what_was_uploaded_to_it(mesh, developer):
    draft = load(product(sql="SELECT id, -amount AS amount FROM rows"))
    assert "No file has been uploaded" in dry_run(draft, actor=developer, upstreams={}).error
    mesh.deploy(product()).upload("id,amount\n1,10\n")
    assert dry_run(draft, actor=developer, upstreams={}).row_count == 1
