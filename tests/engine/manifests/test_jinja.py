import pytest

from engine.manifests import ColumnType, load, parse, read_folder
from engine.manifests.folders import path_of
from engine.manifests.sql import render
from engine.manifests.sql.lineage import column_lineage
from engine.pipeline import FullRunNeeded, require_repeatable
from engine.pipeline.type_checks import type_problems
from tests.support.products import check, product, write_folder

MONEY = """\
{% set cents_in_a_unit = 100 %}
{% macro units(column) %}
  {{ rounded(column ~ ' / ' ~ cents_in_a_unit) }}
{% endmacro %}
"""
MACROS = {"macros/money.sql": MONEY, "macros/rounding.sql": "{% macro rounded(x) %}round({{ x }}){% endmacro %}"}
LOOP = """\
{# One term for each method;
   it's a comment. #}
SELECT id, 0
{%- for method in var('methods') %}
  + CASE WHEN method = '{{ method }}' THEN {{ units('cents') | trim }} END
{%- endfor %}
  AS amount
FROM {{ ref('rows') }}
"""


def templated(sql, **arguments):
    variables = {"methods": ["card", "cash"], "days": 7, "strict": False, "code": "010"}
    return product(sql=sql, compute={"vars": variables}, files=MACROS | arguments.pop("files", {}), **arguments)


def problems(files):
    return [(problem.code, str(problem.at)) for problem in parse(files).problems]


def test_comments_variables_loops_and_macros_are_rendered_for_logic_checks_and_lineage():
    expression = "{{ units('amount') | trim }} < {{ var('days') + 1 }}{% if var('strict') %} AND false{% endif %}"
    checks = [check("custom_expression", expression=expression + " OR '{{ var('code') }}' = '{{ var('x', 1) }}'")]
    definition = parse(templated(LOOP, checks=checks)).definition
    assert render(definition).split("\n") == [
        "",
        "SELECT id, 0",
        "  + CASE WHEN method = 'card' THEN round(cents / 100) END",
        "  + CASE WHEN method = 'cash' THEN round(cents / 100) END",
        "  AS amount",
        'FROM "rows"',
    ]
    assert [definition.sql_line(line) for line in range(2, 7)] == [3, 5, 5, 7, 8]
    assert definition.quality.checks[0].config.expression == "round(amount / 100) < 8 OR '010' = '1'"
    lineage = column_lineage(definition, {"rows": ["id", "method", "cents"]})
    assert lineage["amount"] == {("rows", "method"), ("rows", "cents")}


@pytest.mark.parametrize(
    ("old", "new", "code", "place"),
    [
        ("{%- endfor %}", "{%- endif %}", "invalid_template", "logic/transform.sql:6"),
        ("units(", "untis(", "unknown_template", "logic/transform.sql:5"),
        ("'methods'", "'method'", "unknown_template", "logic/transform.sql:4"),
        ("'cents')", "'cents', 2)", "invalid_template", "logic/transform.sql:5"),
        ("units('cents')", "units()", "invalid_template", "macros/money.sql:3"),
        ("{{ method }}", "{{ units }}", "invalid_template", "logic/transform.sql:5"),
        ("{{ method }}", "{{ method.__class__.__mro__ }}", "invalid_template", "logic/transform.sql:5"),
        ("{{ method }}", "{{ '\\x00' }}", "invalid_template", "logic/transform.sql:1"),
        ("{{ method }}", "{{ [1, 2] | random }}", "invalid_template", "logic/transform.sql:5"),
        ("SELECT id", "{% include 'product.yaml' %}SELECT id", "invalid_template", "logic/transform.sql:3"),
        ("AS amount", "AS amount amount", "invalid_sql", "logic/transform.sql:7"),
        ("ref('rows')", "ref('cows')", "undeclared_input", "logic/transform.sql:8"),
    ],
)
def test_an_error_is_on_the_authors_line(old, new, code, place):
    assert problems(templated(LOOP.replace(old, new))) == [(code, place)]


def test_a_type_error_and_the_reason_for_a_full_run_name_the_authors_line():
    types = {"rows": {"id": ColumnType("integer"), "method": ColumnType("string"), "cents": ColumnType("integer")}}
    [[problem]] = type_problems([(load(templated(LOOP.replace("AS amount", "+ lower(id, 2) AS amount"))), types)])
    assert (problem.code, problem.at.line) == ("cannot_bind", 7)
    with pytest.raises(FullRunNeeded, match="on line 7"):
        require_repeatable(load(templated(LOOP.replace("AS amount", "+ random() AS amount"))))


def test_a_name_is_defined_once_and_macro_files_are_limited_together():
    large = {f"macros/{name}.sql": " " * 600_000 for name in "ab"}
    assert problems(templated(LOOP, files=large)) == [("limit_exceeded", "macros/a.sql:1")]
    twice = templated(LOOP, files={"macros/other.sql": MACROS["macros/rounding.sql"]})
    assert [code for code, _ in problems(twice)] == ["repeated_name"]


@pytest.mark.parametrize(
    ("jinja", "limit"),
    [
        ("{% for _ in range(99999) %}{{ 'x' * 99 }}{% endfor %}", "AKILI_MAX_FILE_BYTES"),
        ("{{ ('x' * 10 ** 15) | length }}", "AKILI_MAX_TEMPLATE_MIB"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "recursion"),
        *(
            pytest.param(jinja, limit, marks=pytest.mark.slow)
            for jinja, limit in [
                ("{% set a = [] %}{% for _ in range(999) %}{% do a.append('x' * 2**20) %}{% endfor %}", "_MIB"),
                ("{% for _ in range(99999) %}{% for _ in range(99999) %}{% endfor %}{% endfor %}", "_SECONDS"),
                ("{{ ([[1]] * 10 ** 6) | sum(start=[]) | length }}", "_SECONDS"),
            ]
        ),
    ],
)
def test_a_template_is_held_to_limits(jinja, limit):
    [problem] = parse(product(sql=f"SELECT id, amount FROM rows {jinja}")).problems
    assert problem.code == "limit_exceeded"
    assert limit in problem.fix


def test_braces_in_strings_and_comments_stay_text_unless_the_sql_is_a_template():
    sql = "SELECT id, len('{#a} {% b %} {{ c }}') AS amount -- {% d\nFROM {{ ref('rows') }} /* {# */"
    assert render(parse(product(sql=sql)).definition) == sql.replace("{{ ref('rows') }}", '"rows"')
    quoted = "SELECT id, amount FROM rows\nWHERE code = '{{ var(\"code\", 1) }}'"
    assert problems(product(sql=quoted)) == [("quoted_template", "logic/transform.sql:2")]
    assert render(load(product(sql="{# #}" + quoted))).endswith("code = '1'")
    assert render(load(templated(quoted))).endswith("code = '010'")


def test_a_folder_takes_the_shared_macros_that_it_needs_from_its_own_repository(tmp_path):
    write_folder(tmp_path, {"macros/outside.sql": "{% set method = 1 %}", "repository/.git/HEAD": ""})
    root = write_folder(tmp_path / "repository", MACROS | {"macros/unused.sql": "{% macro unused( %}"})
    nearer = {"macros/rounding.sql": "{% macro rounded(x) %}floor({{ x }}){% endmacro %}"}
    own, plain = product(sql=LOOP), product()
    folder = write_folder(write_folder(root / "sales", nearer) / "orders", own)
    assert read_folder(folder) == own | MACROS | nearer
    assert path_of(folder, "macros/money.sql") == root / "macros/money.sql"
    assert read_folder(write_folder(root / "plain", plain)) == plain
