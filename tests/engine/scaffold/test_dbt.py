import pytest

from engine.duck import connect
from engine.manifests import load
from engine.manifests.problems import InvalidValue
from engine.manifests.sql import render
from engine.scaffold.dbt.dialects import column_type, to_duckdb
from engine.scaffold.dbt.importer import import_project
from engine.scaffold.dbt.project import Project
from engine.scaffold.proposal import ProductIdentity
from tests.support.dbt import HARBOUR, generic_test, node, write_project


def imported(folder, nodes=HARBOUR, **project):
    read = Project.read(write_project(folder, nodes, **project), folder / "target")
    result = import_project(read, ProductIdentity("", "harbour", "platform-team"))
    return {each.name: each for each in result.products}, result.notes


def said(notes, subject, *, needs_edit=False):
    return " ".join(note.message for note in notes if (note.subject, note.needs_edit) == (subject, needs_edit))


def test_tables_become_products_and_tests_become_checks(tmp_path):
    products, notes = imported(tmp_path, exposures={"exposure.harbour.board": {}}, gadgets={"gadget.harbour.new": {}})
    definitions = {name: load(each.files) for name, each in products.items()}
    assert {name: ([each.id for each in it.inputs], it.output.key) for name, it in definitions.items()} == {
        "calls": (["source"], ("callid",)),
        "rates": (["source"], ("row_id",)),
        "long-calls": (["calls"], ("call_id",)),
        "ships": (["long-calls", "rates", "calls"], ("row_id",)),
        "days": (["unused"], ("row_id",)),
    }
    assert products["calls"].seeds == {"source": tmp_path / "seeds/calls.csv"}
    assert {name: [(each.type, each.severity) for each in it.quality.checks] for name, it in definitions.items()} == {
        "calls": [("custom_sql", "error"), ("custom_sql", "warn")],
        "rates": [("custom_sql", "error")],  # the project has its own test called unique
        "long-calls": [
            ("uniqueness", "error"),
            ("completeness", "error"),
            ("completeness", "warn"),
            ("accepted_values", "error"),
        ],
        "ships": [("referential", "error"), ("custom_sql", "error")],
        "days": [],
    }
    assert [each.expect for each in definitions["calls"].quality.checks] == ["NOT (failures > 2)", "NOT (failures > 1)"]
    long_calls = definitions["long-calls"]
    assert (long_calls.product.metadata.description, long_calls.product.metadata.tags) == (
        "One row for each call that is charged for.",
        ("daily-run",),
    )
    assert long_calls.output.column("hours").description == "From tying up to casting off."
    assert definitions["rates"].product.metadata.description == "What an hour costs."  # of the source on its table
    assert "-- Short ones are free." in long_calls.logic

    assert not [note for note in notes if note.needs_edit]
    for word in ("post-hook", "cluster_by", "var('free_hours')", "tied up is tied_up"):
        assert word in said(notes, "model long_calls")
    assert (said(notes, "exposures"), said(notes, "gadgets")) == ("Not imported: board.", "Not imported: new.")


def test_what_cannot_be_carried_over_is_listed(tmp_path):
    incremental = {"macros": ["macro.dbt.is_incremental"], "config": {"materialized": "incremental"}}
    freshness = {"loaded_at_field": "seen", "freshness": {"warn_after": {"count": 2, "period": "hour"}}}
    types = {"id": "integer", "seen": "timestamp without time zone", "wait": "interval"}
    nodes = [
        node("source", "ships", types=types, source_name="registry", **freshness),
        node("source", "idle", source_name="registry"),
        node("snapshot", "kept", types={"id": "integer"}),
        node("model", "learnt", "def model(): ...", language="python", types={"id": "integer"}),
        node("model", "recent", "select id from <source.ships> where seen > current_date", **incremental),
        node("model", "odd", "select no_such_function(id) as id from <snapshot.kept>", types={"id": "integer"}),
        node("model", "garbled", "select (( from <snapshot.kept>", types={"id": "integer"}),
        node("model", "mean", "select sum(id) / 2 as half from <model.learnt>", types={"half": "numeric"}),
        node("model", "hashed_v1", "select md5(seen::text) as id from <source.ships>"),
        node("test", "has_column", "select 1 where false", raw_code="{{ get_columns_in_relation(model) }}"),
        node("seed", "secret", types={"id": "integer"}, original_file_path="../outside.csv"),
        node("operation", "on_start"),
        generic_test("plausible", "model.mean", "half", "select * from <model.mean> where no_such_function(half)"),
    ]
    (tmp_path / "outside.csv").write_text("id\n1\n")
    products, notes = imported(tmp_path / "project", nodes, adapter="postgres", full_refresh=False)

    source = load(products["registry-ships"].files)
    assert (source.inputs[0].connector_ref, source.inputs[0].ingestion_config.table) == ("warehouse", "main.ships")
    assert [(each.type, each.severity) for each in source.quality.checks] == [("freshness", "warn")]
    assert ("hashed-version-1" in products, products["secret"].seeds) == (True, {})
    assert "get_columns_in_relation" not in said(notes, "test has_column")
    for subject, words, needs_edit in [
        ("source registry.ships", "wait is of type interval", False),
        ("source registry.idle", "not imported", False),
        ("snapshot kept", "Snapshots are not carried over", False),
        ("model learnt", "Python models are not carried over", False),
        ("model mean", "half is integer here, and numeric in dbt", False),
        ("test has_column", "reads none of the project's tables", False),
        ("operation on_start", "not imported", False),
        ("test plausible_mean_half", "no_such_function", False),
        ("model recent", "--full-refresh", True),
        ("model odd", "odd/logic/transform.sql:2", True),
        ("model garbled", "still in postgres's dialect", True),
        ("seed secret", "no rows yet", True),
    ]:
        assert words in said(notes, subject, needs_edit=needs_edit), subject


def test_a_model_reads_times_with_no_zone_and_null_cells_as_dbt_did(tmp_path):
    types = {"id": "INTEGER", "Seen At": "TIMESTAMP", "opens": "TIME", "unit": "VARCHAR"}
    sql = """select "Seen At"::text as a, "Seen At"::time::text as b, hour(opens) as c,
        ("Seen At" at time zone 'Africa/Nairobi')::text as d from <seed.calls>"""
    products, notes = imported(tmp_path, [node("seed", "calls", types=types), node("model", "timed", sql)])
    assert not [note for note in notes if note.needs_edit]
    assert "null" in load(products["calls"].files).inputs[0].ingestion_config.null_values
    with connect() as connection:
        connection.execute("CREATE TABLE calls AS SELECT timestamptz '2026-01-01 09:00Z' seen_at, '08:30' opens")
        rows = connection.execute(render(load(products["timed"].files))).fetchall()
    assert rows == [("2026-01-01 09:00:00", "09:00:00", 8, "2026-01-01 06:00:00+00", 1)]


def test_seeds_are_found_by_a_manifest_that_does_not_name_its_project(tmp_path):
    path = write_project(tmp_path) / "target/manifest.json"
    path.write_text(path.read_text().replace('"project_name"', '"other"'))
    assert Project.read(tmp_path, path.parent).file("seeds/calls.csv", "harbour") == tmp_path / "seeds/calls.csv"


def test_models_that_read_each_other_are_refused(tmp_path):
    with pytest.raises(InvalidValue, match="read each other's tables"):
        imported(tmp_path, [node("model", "hen", "from <model.egg>"), node("model", "egg", "from <model.hen>")])


@pytest.mark.parametrize(
    ("dialect", "sql", "value"),
    [
        ("postgres", "select 7 / 2", "3"),
        ("postgres", "select 100 / 7 / 2 * 3", "21"),
        ("postgres", "select 7 / 2.0", "3.5"),
        ("postgres", "select 1.00001::numeric", "1.000010000"),
        ("snowflake", "select iff(7 / 2 > 3, nvl(null, 'a'), 'b')", "a"),
        ("bigquery", "select safe_divide(1, 0)", "None"),
    ],
)
def test_translated_sql_gives_the_warehouses_value(dialect, sql, value):
    with connect() as connection:
        assert str(connection.execute(to_duckdb(sql, dialect)).fetchall()[0][0]) == value


def test_a_warehouses_types_are_read_in_its_dialect():
    written = [("NUMBER", "snowflake"), ("NUMBER(9,2)", "snowflake"), ("ARRAY<INT64>", "bigquery"), ("?", "duckdb")]
    written += [("character varying(9)", "postgres"), ("numeric", "postgres"), ("time", "postgres")]
    expected = ["integer", "decimal(9,2)", "array(integer)", "None", "string", "decimal(38,9)", "None"]
    assert [str(column_type(*each)) for each in written] == expected


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("catalog.json", None, "There is no .*catalog.json"),
        ("manifest.json", lambda text: text[:50], "not as dbt writes it"),
        ("manifest.json", lambda text: text.replace("v12", "v4"), "not from dbt 1.3 or later"),
        ("manifest.json", lambda text: text.replace("compiled_code", "other"), "model timed is not compiled"),
    ],
)
def test_a_project_that_is_not_compiled_is_refused_with_the_command_to_run(tmp_path, file, change, message):
    path = write_project(tmp_path) / "target" / file
    path.write_text(change(path.read_text())) if change else path.unlink()
    with pytest.raises(InvalidValue, match=message) as refusal:
        Project.read(tmp_path, tmp_path / "target")
    assert "dbt docs generate" in refusal.value.fix
