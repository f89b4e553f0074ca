"""A small dbt project as `dbt compile` and `dbt docs generate` leave it, with only the fields that an import reads."""

import json
import re

from tests.support.products import write_folder

SEEDS = {
    "seeds/calls.csv": 'callID,ship_id,Tied Up,hours,note\n1,1,2026-01-01,3,""\n'
    "2,1,2026-01-02,5,late\n3,2,2026-01-02,7,\n4,2,2026-01-03,1,\n",
    "seeds/rates.csv": "band;rate\nA;2\nA;2\n",
}


def relation(name):
    return f'"db"."main"."{name}"'


def node(kind, name, sql="", *, types=None, macros=(), **fields):
    """In `sql`, `<seed.calls>` stands for a ref. `types` go to the catalog."""
    references = re.findall(r"<(\w+)\.(\w+)>", sql)
    return {
        "unique_id": f"{kind}.harbour.{name}",
        "name": name,
        "resource_type": kind,
        "package_name": "harbour",
        "schema": "main",
        "original_file_path": f"seeds/{name}.csv",
        "relation_name": None if kind == "test" else relation(name),
        "raw_code": sql,
        "compiled_code": re.sub(r"<\w+\.(\w+)>", lambda found: relation(found[1]), sql),
        "depends_on": {"nodes": [f"{kind}.harbour.{name}" for kind, name in references], "macros": list(macros)},
        "config": {"materialized": "view"},
        "types": types,
    } | fields


def generic_test(name, table, column, sql="", config=None, package="dbt", **kwargs):
    return node(
        "test",
        f"{name}_{table.partition('.')[2]}_{column}",
        sql or f"select * from <{table}> where {column} is null",
        macros=[f"macro.{package}.test_{name}"],
        test_metadata={"name": name, "kwargs": kwargs},
        attached_node=table.replace(".", ".harbour."),
        column_name=column,
        config=config or {},
    )


CALLS = {"callID": "INTEGER", "ship_id": "INTEGER", "Tied Up": "DATE", "hours": "INTEGER", "note": "VARCHAR"}
HARBOUR = [
    node("seed", "calls", types=CALLS),
    node("seed", "rates", types={"band": "VARCHAR", "rate": "INTEGER"}, config={"delimiter": ";"}),
    node("source", "rates", source_name="office", description="What an hour costs."),
    node("model", "timed", "select * from <seed.calls>", relation_name=None, config={"materialized": "ephemeral"}),
    node(
        "model",
        "long_calls",
        "with __dbt__cte__timed as (select * from <seed.calls>)\n-- Short ones are free.\n"
        'select callID as call_id, ship_id, "Tied Up", hours, note from __dbt__cte__timed where hours > 2',
        raw_code="select ... where hours > {{ var('free_hours') }}",
        description="One row for each call that is charged for.",
        columns={"hours": {"name": "hours", "description": "From tying up to casting off."}},
        tags=["Daily Run"],
        config={"materialized": "table", "post-hook": [{"sql": "analyze"}], "cluster_by": ["ship_id"]},
    ),
    node(
        "model",
        "ships",
        # The CTE has the name of a table that is read after it.
        "with rates as (select 10 as rate)\n"
        "select long_calls.ship_id, sum(hours * r.rate * rates.rate) as fee, count(note) as notes\n"
        "from <model.long_calls>, rates, (select * from <source.rates>) r group by all",
    ),
    node("model", "days", "select unnest([date '2026-01-01', date '2026-01-02']) as day;"),
    generic_test("unique", "model.long_calls", "call_id"),
    generic_test("not_null", "model.long_calls", "call_id"),
    generic_test("not_null", "model.long_calls", "note", config={"severity": "WARN"}),
    generic_test("accepted_values", "model.long_calls", "hours", values=[3, 5, 7], quote=False),
    generic_test("relationships", "model.ships", "ship_id", "from <model.ships>, <seed.calls>", field="ship_id"),
    generic_test(
        "not_null",
        "seed.calls",
        "note",
        "select * from (select * from <seed.calls> where hours > 2) dbt_subquery where note is null",
        {"where": "hours > 2", "error_if": "> 2", "warn_if": "> 1"},
    ),
    generic_test("unique", "seed.rates", "band", "select * from <seed.rates> where rate < 0", package="harbour"),
    node("test", "all_are_charged", "select * from <model.long_calls> anti join <model.ships> using (ship_id)"),
]
SHIPS = [(1, 320, 2), (2, 280, 0)]


def write_project(folder, nodes=HARBOUR, *, adapter="duckdb", full_refresh=True, **sections):
    metadata = {
        "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
        "project_name": "harbour",
        "adapter_type": adapter,
        "invocation_id": "1",
    }
    manifest, catalog = ({"metadata": metadata, "nodes": {}, "sources": {}} for _ in range(2))
    for each in nodes:
        section = "sources" if each["resource_type"] == "source" else "nodes"
        manifest[section][each["unique_id"]] = each
        if each["types"]:
            listed = enumerate(each["types"].items())
            columns = {name: {"name": name, "type": type_, "index": index} for index, (name, type_) in listed}
            catalog[section][each["unique_id"]] = {"columns": columns}
    results = {"metadata": metadata, "args": {"full_refresh": full_refresh}}
    artifacts = {"manifest": manifest | sections, "catalog": catalog, "run_results": results}
    return write_folder(folder, SEEDS | {f"target/{name}.json": json.dumps(it) for name, it in artifacts.items()})
