"""`dbt build` twice in one process, in the project's folder. Prints the seconds of the second."""

import time

from dbt.cli.main import dbtRunner

for _ in range(2):
    start = time.perf_counter()
    assert dbtRunner().invoke(["build", "--quiet", "--no-version-check", "--no-write-json"]).success
print(time.perf_counter() - start)
