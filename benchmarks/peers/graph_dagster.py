"""Dagster at its quickest: every asset and check in one process, with no server and no stored history.

Takes a JSON file of each asset's inputs and SQL, and a DuckDB file. Prints the seconds that it took once loaded.
"""

import json
import sys
import time
from pathlib import Path

import dagster as dg
import duckdb

FAILING = {
    "has_amount": "WHERE amount IS NULL",
    "has_region": "WHERE region IS NULL",
    "unique_id": "GROUP BY id HAVING count(*) > 1",
    "known_region": "WHERE region NOT IN ('north', 'south', 'east', 'west')",
}
database = duckdb.connect(sys.argv[2])


def define(name, inputs, sql):
    checks = [dg.AssetCheckSpec(check, asset=name, blocking=True) for check in FAILING]

    @dg.asset(name=name, deps=inputs, check_specs=checks)
    def table():
        database.execute(f"CREATE OR REPLACE TABLE {name} AS {sql}")
        found = {check: database.sql(f"SELECT 1 FROM {name} {rows}").fetchall() for check, rows in FAILING.items()}
        results = [dg.AssetCheckResult(check_name=check, passed=not rows) for check, rows in found.items()]
        return dg.MaterializeResult(check_results=results)

    return table


start = time.perf_counter()
assets = [define(name, *each) for name, each in json.loads(Path(sys.argv[1]).read_text()).items()]
quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
instance = dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}})
assert dg.materialize(assets, instance=instance, run_config=quiet).success
print(time.perf_counter() - start)
