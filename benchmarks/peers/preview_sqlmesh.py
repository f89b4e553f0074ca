"""`plan dev` and `table_diff` in the project's folder. Prints their seconds, and the rows that differ."""

import json
import time

from sqlmesh import Context

context = Context()
start = time.perf_counter()
context.plan("dev", auto_apply=True, no_prompts=True)
diffs = context.table_diff("prod", "dev", select_models=["*"], show=False)
rows = {diff.model_name.rpartition(".")[2].strip('"'): diff.row_diff() for diff in diffs}
counts = {name: [each.t_only_count, each.s_only_count, each.partial_match_count] for name, each in rows.items()}
print(json.dumps({"seconds": time.perf_counter() - start, "counts": counts}))
