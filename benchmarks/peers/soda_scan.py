"""Soda's scan of a DuckDB file. Prints each check's value, and the time taken without start-up."""

import json
import sys
import time

from soda.scan import Scan

database, checks = sys.argv[1:]
scan = Scan()
scan.disable_telemetry()
scan.add_configuration_yaml_str(
    json.dumps({"data_source shop": {"type": "duckdb", "path": database, "read_only": True}})
)
scan.set_data_source_name("shop")
scan.add_sodacl_yaml_file(checks)
start = time.perf_counter()
scan.execute()
seconds = time.perf_counter() - start
scan.assert_no_error_logs()
values = {check["name"]: check["diagnostics"]["value"] for check in scan.get_scan_results()["checks"]}
print(json.dumps({"seconds": seconds, "values": values}))
