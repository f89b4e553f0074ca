"""The rules that need the registry."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from products.connections.models import Connection
from products.deploys.actions import deprecate, make_plan, pause, register, retire, validate
from products.registry.models import Product
from tenants.errors import Forbidden, Invalid
from tenants.scoping import in_tenant
from tests.support.people import make_member, make_tenant
from tests.support.products import check, connector_input, insert_product, product, product_input

TIERED = {"semantic_intents": {"spend": {"columns": ["amount"], "tiers": ["high", "low"]}}}


def line_of(files, problem):
    return files[problem.at.file].split("\n")[problem.at.line - 1].strip()


def reading(upstream="orders", name="totals", **fields):
    return product(name, inputs=[product_input(upstream, **fields)])


def test_all_problems_come_at_once_each_with_its_line_and_a_fix(deploy, problems):
    deploy(product("orders"))
    inputs = ["order", connector_input("crm", "upload", "file_upload", format="csv")]
    files = product("totals", owner="platform-teams", inputs=inputs, checks=[check("range", column="amont", min=0)])
    files["output.yaml"] += "formats: parquet\n"

    found = problems(files)

    assert {code: (line_of(files, each), each.fix) for code, each in found.items()} == {
        "unknown_team": ("owner: platform-teams", "Did you mean platform-team?"),
        "unknown_product": ("- id: order", "Did you mean orders?"),
        "unknown_connection": ("connector_ref: upload", "Did you mean uploads?"),
        "unknown_key": ("formats: parquet", "Did you mean format?"),
        "unknown_column": ("column: amont", "Did you mean amount?"),
    }


@pytest.mark.parametrize(
    ("admits", "refuses"),
    [
        (">=1.2.3", ">=1.2.4"),
        ("<=1.2.3", "<=1.2.2"),
        (">1.2.2", ">1.2.3"),
        ("<1.2.4", "<1.2.3"),
        ("=1.2.3", "=1.2.0"),
        ("!=1.2.0", "!=1.2.3"),
        ("~1.2.0", "~1.1.0"),
        ("^1.0.0", "^2.0.0"),
        (">=1.0.0, <2.0.0", ">=1.0.0,<2.0.0,!=1.2.3"),
    ],
)
def test_a_range_must_admit_a_live_version(developer, problems, admits, refuses):
    insert_product(product("orders", version="1.2.3"), actor=developer)
    assert problems(reading(version=admits)) == {}
    assert "Live: 1.2.3" in problems(reading(version=refuses))["no_matching_version"].message


def test_a_name_resolves_in_its_own_domain_first_then_to_the_only_one(deploy, plan_for, problems):
    deploy(product("orders", domain="web"))
    assert plan_for(reading()).inputs[0].resolves_to == "web.orders 1.0.0"
    deploy(product("orders", domain="shops"))
    assert problems(reading())["ambiguous_product"].message == "orders could be shops.orders or web.orders."
    assert plan_for(reading(domain="shops")).inputs[0].resolves_to == "shops.orders 1.0.0"
    deploy(product("orders", domain="sales"))
    assert plan_for(reading()).inputs[0].resolves_to == "sales.orders 1.0.0"


def test_a_later_product_of_the_same_name_takes_over_no_input_even_at_a_redeploy(deploy):
    first = deploy(product("orders", domain="web"))
    deploy(reading())
    deploy(product("orders", domain="sales"))
    assert deploy(product("totals", inputs=["orders"], version="1.0.1")).bindings.get().upstream == first


def test_another_tenants_product_is_unknown(problems):
    with in_tenant(make_tenant()):
        insert_product(product("orders"), actor=make_member("developer", "platform-team"))
    assert problems(reading())["unknown_product"].fix == "Deploy it first, or both together."


def test_an_upstream_that_is_not_running_is_named_as_it_is(deploy, problems, developer):
    register(product("orders"), actor=developer)
    assert list(problems(reading())) == ["upstream_not_deployed"]
    orders = deploy(product("orders")).product
    deprecate(orders, actor=developer, notice="Read sales instead.")
    pause(orders, actor=developer)
    assert {code: each.severity for code, each in problems(reading()).items()} == {
        "upstream_deprecated": "warning",
        "upstream_paused": "warning",
    }
    retire(orders, actor=developer)
    assert list(problems(reading())) == ["upstream_retired"]


def test_a_cycle_through_deployed_products_is_spelled_out(deploy, problems):
    deploy(product("aa"), reading("aa", "bb"), reading("bb", "cc"))
    cycle = problems(product("aa", inputs=["cc"], version="1.0.1"))["cycle"]
    assert cycle.message == "This closes a cycle: sales.aa reads sales.cc, which reads sales.bb, which reads sales.aa."
    assert "cycle" in problems(product("aa", inputs=["cc"], version="2.0.0"))
    known = check("referential", column="id", reference_product="cc", reference_column="id")
    assert problems(product("aa", checks=[known], version="1.0.1"))["cycle"].at.file == "quality.yaml"


def test_a_cycle_within_one_plan_is_refused(developer):
    report = make_plan([reading("bb", "aa"), reading("aa", "bb")], actor=developer).report
    assert [error.code for error in report.errors] == ["cycle"]


def test_one_plan_may_reverse_a_dependency(deploy):
    deploy(product("aa"), reading("aa", "bb"))
    aa = deploy(product("bb", version="1.0.1"), product("aa", inputs=["bb"], version="1.0.1"))
    assert aa.bindings.get().upstream.product.name == "bb"


def test_a_semantic_contract_needs_its_intents_tiers_and_identities(deploy, problems):
    deploy(product("orders", output=TIERED))
    kept = {"requires": [{"intent": "spend", "tier_refs": ["high"]}], "entity_refs": ["id"]}
    assert problems(reading(semantic_contract=kept)) == {}

    requires = [{"intent": "spent"}, {"intent": "spend", "tier_refs": ["high", "vip"]}]
    files = reading(semantic_contract={"requires": requires, "entity_refs": ["amount"]})
    assert {code: line_of(files, each) for code, each in problems(files).items()} == {
        "unknown_intent": "- intent: spent",
        "unknown_tier": "- vip",
        "not_an_identity": "- amount",
    }


def test_sql_and_references_are_held_to_the_upstreams_columns(deploy, problems):
    deploy(product("orders"))
    [problem] = problems(product("totals", inputs=["orders"], sql="SELECT id,\n  amont AS amount FROM orders")).values()
    assert (problem.at.file, problem.at.line) == ("logic/transform.sql", 2)
    known = check("referential", column="id", reference_product="orders", reference_column="idd")
    assert problems(product("refunds", checks=[known]))["unknown_column"].fix == "Did you mean id?"


def test_a_day_mapping_needs_a_partitioned_upstream(deploy, problems):
    columns, by_day = {"id": "integer", "day": "date"}, {"partitioning": [{"field": "day"}]}
    deploy(product("orders", columns=columns))
    mapped = product_input("orders", partition_mapping="same_day")
    assert list(problems(product("daily", columns=columns, inputs=[mapped], output=by_day))) == ["missing_partitioning"]


def test_an_event_key_with_no_identity_above_and_a_deprecated_column_only_warn(deploy, problems):
    old = {"type": "integer", "deprecated": True, "deprecated_message": "Use net."}
    deploy(product("orders", columns={"id": "integer", "amount": old}))
    keyed = {"amount": "integer", "id": {"type": "integer", "role": "event_key"}}
    assert {code: each.fix for code, each in problems(product("ev", columns=keyed, inputs=["orders"])).items()} == {
        "deprecated_column": "Use net."
    }
    assert problems(product("ev", columns=keyed))["unmatched_event_key"].severity == "warning"


def test_the_high_water_mark_holds_for_connections_and_within_a_plan(developer, team, problems, plan_for):
    Connection.objects.create(name="hr", connector_type="postgres", classification="confidential").teams.add(team)
    staff = {"inputs": [connector_input("staff", "hr", "full_refresh")], "compute": {"schedule": {"type": "manual"}}}
    assert "connection hr" in problems(product("staff", **staff))["classification_below_input"].message
    entry = plan_for(product("staff", classification="confidential", **staff), reading("staff"))
    assert [problem.code for problem in entry.problems] == ["classification_below_input"]


def test_only_a_developer_of_the_owning_team_plans(deploy, viewer):
    deploy(product("orders"))
    outsider = make_member("developer", "web-team")
    for actor, files in [
        (viewer, product("orders")),
        (outsider, product("refunds")),
        (outsider, product("orders", owner="web-team", version="1.0.1")),
    ]:
        with pytest.raises(Forbidden):
            make_plan([files], actor=actor)
        with pytest.raises(Forbidden):
            register(files, actor=actor)
    assert Product.objects.get().owner.slug == "platform-team"


def test_no_message_gives_away_a_restricted_schema(deploy, admin):
    deploy(product("cases", columns={"id": "integer", "diagnosis": "string"}, classification="restricted"))
    known = check("referential", column="id", reference_product="cases", reference_column="diagnosi")
    guesses = [
        product("guess", inputs=["cases"], sql="SELECT * FROM cases", checks=[known], classification="restricted"),
        product("cases", version="1.0.1", classification="restricted"),
    ]
    for files in guesses:
        found = validate(files, actor=admin)
        assert found
        assert "diagnosis" not in str(found)


def test_a_product_cannot_move_to_another_domain_but_a_namesake_can_start_there(deploy, developer, problems):
    orders = deploy(product("orders")).product
    moved, namesake = product("orders", domain="web", version="2.0.0"), product("orders", domain="web")
    assert problems(moved)["another_product"].message == "The domain changed from sales to web."
    assert problems(namesake)["same_name"].severity == "warning"
    with pytest.raises(Invalid, match="The domain changed from sales to web"):
        make_plan([namesake], actor=developer, editing=orders)
    assert make_plan([product("orders"), moved], actor=developer).report.verdict == "ready"


SOUND = product(
    "totals",
    inputs=[product_input("orders", version="^1.0.0", semantic_contract={"requires": [{"intent": "spend"}]})],
    checks=[check("referential", column="id", reference_product="orders", reference_column="id")],
    version="1.1.0",
)


@pytest.mark.slow
def test_any_text_gives_problems_and_never_an_exception(deploy, developer):
    deploy(product("orders", output=TIERED), reading())
    scraps = st.text(max_size=8) | st.sampled_from(['"\\0"', '"\\ud800"', "[]", "{}", "~", "totals", "sales.totals"])

    @settings(max_examples=150, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(sorted(SOUND)), st.integers(0, 30), scraps)
    def damage(path, place, scrap):
        lines = SOUND[path].splitlines()
        key, colon, _ = lines[place % len(lines)].rpartition(": ")
        lines[place % len(lines)] = key + colon + scrap
        found = validate({**SOUND, path: "\n".join(lines)}, actor=developer)
        assert all(problem.message and problem.fix and problem.at.line >= 1 for problem in found)

    damage()


def test_a_consumer_that_follows_a_rename_is_told_of_its_range_and_not_of_masks(deploy, developer):
    deploy(product(columns={"id": "integer", "amount": "integer", "email": {"type": "string", "mask": "hash"}}))
    columns = {"id": "integer", "gross": "integer", "email": {"type": "string", "mask": "hash"}}
    inputs = [product_input("orders", version="^1.0.0")]
    totals = product("totals", inputs=inputs, columns=columns, sql="SELECT id, gross, email FROM orders")
    planned = make_plan([totals, product(version="2.0.0", columns=columns)], actor=developer).report.products
    found = {problem.code: problem.fix for each in planned if each.name == "totals" for problem in each.problems}
    assert (sorted(found), "^2.0.0" in found["major_ending"]) == (["major_ending", "unknown_column"], True)
