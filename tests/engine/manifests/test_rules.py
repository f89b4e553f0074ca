import pytest

from engine.manifests import parse, ranges
from tests.engine.manifests.sample_product import FILES, definition, edited, problems_in
from tests.support.products import check, connector_input, product

FLAG = "{name: flag, type: string"
SKIP = "    fallback: skip"
LOOKUP = "  - type: lookup"


@pytest.mark.parametrize(
    ("old", "new", "code", "place"),
    [
        ("basis: day", "basis: dya", "unknown_column", "product.yaml:15"),
        ("basis: day", "basis: flag", "wrong_column_type", "product.yaml:15"),
        ("retention:", "versioning: {deprecation_window: 181d}\nretention:", "invalid_value", "product.yaml:13"),
        ("name: berth-calls", "name: ships", "cycle", "inputs.yaml:12"),
        (SKIP, "  - {id: ships, type: data_product}", "repeated_name", "inputs.yaml:15"),
        (SKIP, "    partition_mapping: custom", "missing_key", "inputs.yaml:12"),
        (SKIP, "    partition_window: {from: -1, to: 0}", "unused_key", "inputs.yaml:12"),
        ("format: csv", "format: json\n      delimiter: ';'", "unused_key", "inputs.yaml:10"),
        ("format: csv", "format: json\n      footer_rows: 0", "unused_key", "inputs.yaml:10"),
        ("format: csv", "format: csv\n      records_path: rows", "unused_key", "inputs.yaml:10"),
        ("format: csv", "format: csv\n      quote: ','", "invalid_value", "inputs.yaml:10"),
        ("format: csv", "format: json\n      sheet: Sales", "unused_key", "inputs.yaml:10"),
        (", primary_key: true", "", "missing_primary_key", "output.yaml:3"),
        (", role: identity", "", "missing_identity", "output.yaml:3"),
        ("role: identity", "role: identity, deprecated: true", "XVAL-023", "output.yaml:4"),
        ("role: identity", "role: identity, nullable: true", "invalid_value", "output.yaml:4"),
        (FLAG, FLAG + ", role: measure", "wrong_column_type", "output.yaml:6"),
        ("field: day", "field: flag", "wrong_column_type", "output.yaml:9"),
        ("granularity: month", "granularity: hour", "wrong_column_type", "output.yaml:9"),
        ("columns: [fee]", "columns: [cost]", "unknown_column", "output.yaml:11"),
        ("name: fee_in_range", "name: known_flag", "repeated_name", "quality.yaml:7"),
        ("name: fee_in_range", "name: schema_contract", "reserved_name", "quality.yaml:7"),
        ("min: 0,", "min: 9001,", "invalid_value", "quality.yaml:10"),
        ("min: 0,", "min: none,", "invalid_value", "quality.yaml:10"),
        (", min: 0, max: 9000.50", "", "missing_key", "quality.yaml:10"),
        ("column: flag, values: [SE, NO, DK]", "column: call_id, values: [1, 4.6]", "invalid_value", "quality.yaml:6"),
        ("fee = 0", "fees = 0", "unknown_column", "quality.yaml:15"),
        ("FROM {output}", "FROM output", "undeclared_input", "quality.yaml:16"),
        ("free <= total", "gratis <= total", "unknown_column", "quality.yaml:17"),
        ("free <= total * 0.1", "free <=", "invalid_sql", "quality.yaml:17"),
        (LOOKUP, f"{LOOKUP}\n{LOOKUP}", "repeated_name", "serving.yaml:5"),
        (LOOKUP, LOOKUP + "\n    config: {index_columns: [id]}", "unknown_column", "serving.yaml:5"),
        (LOOKUP, LOOKUP + "\n    config: {history_mode: type_2}", "missing_key", "serving.yaml:5"),
        (LOOKUP, LOOKUP + "\n    config: {tracked_columns: [fee]}", "unused_key", "serving.yaml:5"),
        ("1 week", "6 hours", "wrong_column_type", "serving.yaml:8"),
        ("{fees:", "{bucket:", "repeated_name", "serving.yaml:8"),
        ("sum(fee)", "sum(flag)", "wrong_column_type", "serving.yaml:8"),
        ('  expression: "30 2 * * *"\n', "", "missing_key", "compute.yaml:3"),
        ("type: cron", "type: manual", "unused_key", "compute.yaml:4"),
        ("memory: 1.5Gi", "memory: 512", "invalid_value", "compute.yaml:7"),
        ("resources:", "runtime: python\nresources:", "missing_file", "compute.yaml:7"),
        ("resources:", "mode: train\nresources:", "unsupported", "compute.yaml:7"),
        ("resources:", "mode: inference\nresources:", "unsupported", "compute.yaml:7"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_rule_is_one_error_on_its_line(old, new, code, place):
    files = edited((old, new))
    assert problems_in(files) == [(code, place)]
    assert parse(files).definition is None


def test_a_polled_input_with_fitness_and_no_schedule_is_valid_and_says_what_starts_it():
    source = connector_input(
        "raw-pos-extract", "pg-production", "incremental", cursor_field="updated_at", primary_key="id"
    )
    fitness = [{"type": "row_count_min", "threshold": 100}, {"type": "schema_match", "severity": "error"}]
    parsed = parse(product(inputs=[source | {"fitness": fitness}]))
    assert parsed.definition is not None
    assert ("no_trigger", "warning") in [(problem.code, problem.severity) for problem in parsed.problems]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"columns": {"id": {"type": "integer", "classification": "public"}, "b": "date"}}, "XVAL-031"),
        ({"columns": {"id": {"type": "integer", "classification": "restricted"}}}, "column_above_product"),
        (
            {"inputs": [connector_input("rows", "shop", "full_refresh")], "compute": {"schedule": {"type": "event"}}},
            "no_trigger",
        ),
        ({"inputs": [{"id": "up", "type": "data_product", "partition_mapping": "same_day"}]}, "missing_partitioning"),
        ({"retention": {"period": "30d", "basis": "created_at"}}, "unknown_column"),
        ({"endpoints": ["lookup"], "columns": {"xmin": "float"}}, "reserved_name"),
        ({"endpoints": ["timeseries"]}, "wrong_column_type"),
        ({"checks": [check("freshness", column="amount", max_age="1d")]}, "wrong_column_type"),
        ({"checks": [check("regex", column="id", pattern="(?=a)")]}, "invalid_pattern"),
        ({"checks": [check("custom_expression", expression="amont > 0")]}, "unknown_column"),
        ({"checks": [check("volume", min_rows=5, max_rows=4)]}, "invalid_value"),
        ({"checks": [{"name": "own", "type": "custom_python", "entrypoint": "checks/own.py"}]}, "missing_file"),
        ({"python": "def transform(:\n"}, "invalid_python"),
        ({"python": "def main(): ...\n"}, "missing_function"),
    ],
)
def test_rules_that_join_files(arguments, code):
    assert [problem.code for problem in parse(product(**arguments)).problems] == [code]


@pytest.mark.parametrize(
    ("strategy", "config", "code"),
    [
        ("full_refresh", {"table": "a", "query": "SELECT 1"}, "unused_key"),
        ("full_refresh", {"path": "*.csv"}, "missing_key"),
        ("incremental", {"primary_key": "id"}, "missing_key"),
        ("api_poll", {"url": "/a", "method": "GET", "body": "{}"}, "unused_key"),
        ("api_poll", {"url": "/a", "method": "GET", "headers": {"Authorization": "x"}}, "secret_in_manifest"),
        ("api_poll", {"url": "/a", "method": "GET", "pagination": {"type": "link", "page_size": 5}}, "unknown_key"),
        ("api_poll", {"url": "/a", "method": "GET", "pagination": {"type": "page", "size_param": "n"}}, "unused_key"),
        (
            "api_poll",
            {"url": "/a", "method": "GET", "pagination": {"type": "page", "send_in": "body"}},
            "invalid_value",
        ),
    ],
)
def test_a_strategy_takes_only_the_settings_that_it_uses(strategy, config, code):
    files = product(
        inputs=[connector_input("rows", "shop", strategy, **config)], compute={"schedule": {"type": "manual"}}
    )
    assert [problem.code for problem in parse(files).problems] == [code]


@pytest.mark.parametrize(
    ("source", "problems"),
    [("upstream", [("unused_key", "warning")]), (connector_input("rows", "bus", "event", topic="rows"), [])],
)
def test_a_minimum_interval_that_nothing_would_keep_is_pointed_out(source, problems):
    parsed = parse(product(inputs=[source], compute={"schedule": {"min_interval": "1h"}}))
    assert [(problem.code, problem.severity) for problem in parsed.problems] == problems


def test_a_warning_leaves_the_product_deployable():
    parsed = parse(edited(("{call_id}", "{flag}")))
    assert [(problem.code, problem.severity) for problem in parsed.problems] == [("key_may_collide", "warning")]
    assert parsed.definition


def test_created_at_means_the_partition_field_when_no_column_has_that_name():
    assert definition(("basis: day", "basis: created_at")).retention_column == "day"


def test_python_logic_is_found_without_a_compute_manifest():
    compute = definition(files=product(python="from logic.shared import transform\n")).compute
    assert (compute.runtime, compute.entrypoint) == ("python", "logic/transform.py")


def test_fast_validation_leaves_only_the_sql_unread():
    files = FILES | {"logic/transform.sql": "nonsense"}
    assert parse(files, fast=True).problems == []
    assert problems_in(files) == [("invalid_sql", "logic/transform.sql:1")]


@pytest.mark.parametrize(
    ("written", "admitted"),
    [
        (">=1.3.0", "1.3.0 1.10.0 2.0.0"),
        ("<=1.2.5", "1.2.0 1.2.5"),
        (">1.3.0", "1.10.0 2.0.0"),
        ("<1.3.0", "1.2.0 1.2.5"),
        ("=1.3.0", "1.3.0"),
        ("!=1.3.0", "1.2.0 1.2.5 1.10.0 2.0.0"),
        ("~1.2.0", "1.2.0 1.2.5"),
        ("^1.2.5", "1.2.5 1.3.0 1.10.0"),
        (">= 1.2.5, <2.0.0, !=1.3.0", "1.2.5 1.10.0"),
        ("latest", "1.2.0 1.2.5 1.3.0 1.10.0 2.0.0"),
    ],
)
def test_each_operator_admits_its_versions(written, admitted):
    versions, version_range = ["1.2.0", "1.2.5", "1.3.0", "1.10.0", "2.0.0"], ranges.parse_range(written)
    assert [version for version in versions if ranges.in_range(version_range, version)] == admitted.split()
    assert ranges.highest(version_range, versions) == admitted.split()[-1]
