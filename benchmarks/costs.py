"""What a piece of work costs besides time: processor time, and bytes written and fetched."""

import contextlib
import resource
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import psutil
from django.db import connection

from benchmarks import harness
from benchmarks.harness import Timing
from portal.cli.client import Client, route
from portal.cli.output import print_table
from tests.support.stack import LocalStack

# A count that only grows.
Counter = Callable[[], float]

# Digests of large tables take longer than a query usually may.
PATIENT = {"AKILI_QUERY_TIMEOUT_SECONDS": 600}

_SKIP_MONITORS_SQL = """
INSERT INTO quality_monitorcursor (tenant_id, table_id, publication_id)
SELECT tenant_id, table_id, max(id) FROM runs_publication GROUP BY 1, 2
ON CONFLICT (table_id) DO UPDATE SET publication_id = excluded.publication_id
"""


@dataclass(frozen=True)
class Cost:
    """Medians."""

    timing: Timing
    cpu: float
    written: float
    fetched: float | None = None


Row = tuple[str, Cost | None, str]  # the work, its cost if it finished, and a remark


@dataclass(frozen=True)
class Meter:
    written: Counter
    fetched: Counter | None = None
    before: Callable[[], object] = lambda: None

    def measure(self, goes: Iterable[Callable[[], object]]) -> Cost:
        counters = [counter for counter in (cpu_seconds, self.written, self.fetched) if counter]
        timings, counts = [], []
        for go in goes:
            self.before()
            start = [counter() for counter in counters]
            timings.append(harness.measure(go, repeat=1, here=False))
            counts.append([counter() - then for counter, then in zip(counters, start, strict=True)])
        timing = Timing([each.median for each in timings], max(each.peak_bytes for each in timings))
        return Cost(timing, *map(statistics.median, zip(*counts, strict=True)))


def stack_meter(running: LocalStack) -> Meter:
    return Meter(new_bytes(running.home / "lake"), before=put_off_statistics)


def cpu_seconds() -> float:
    """Of the whole machine but for this process, so nothing else may run. No process counts the sandbox's children."""
    spent = psutil.cpu_times()
    return spent.user + spent.nice + spent.system - time.process_time()


def peer_disk_writes() -> float:
    """For a peer that changes a file in place."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock * 512


def new_bytes(folder: Path) -> Counter:
    """The size of all the files that have been seen in a folder, so that deleting one takes nothing off."""
    sizes: dict[Path, int] = {}

    def count() -> int:
        for file in folder.rglob("*.*"):
            with contextlib.suppress(FileNotFoundError):
                sizes[file] = sizes.get(file) or file.stat().st_size
        return sum(sizes.values())

    return count


def upload(api: Client, name: str, file: Path) -> None:
    """Until every run that follows has ended."""
    api.upload(route("products", name, "inputs", "rows", "uploads"), file)
    harness.await_runs()


def put_off_statistics() -> None:
    """A column profile and the monitors follow a publish after a pause. They must not be timed as what comes next."""
    with connection.cursor() as cursor:
        while cursor.execute("SELECT FROM tenants_delivery LIMIT 1").rowcount:
            time.sleep(0.02)
        cursor.execute("UPDATE discovery_profile SET due_at = now() + interval '1 day' WHERE due_at IS NOT NULL")
        cursor.execute(_SKIP_MONITORS_SQL)


def make_statistics() -> None:
    """What was put off: each profile, and the monitors' measurement of the newest publish."""
    from products.discovery.tasks import profile_table
    from quality.tasks import measure_publishes

    with connection.cursor() as cursor:
        cursor.execute("UPDATE discovery_profile SET due_at = now() WHERE due_at IS NOT NULL")
        cursor.execute("UPDATE runs_publication SET published_at = published_at - interval '1 minute'")
        newest = "publication_id = (SELECT max(id) FROM runs_publication)"
        cursor.execute(f"UPDATE quality_monitorcursor SET publication_id = publication_id - 1 WHERE {newest}")
        profile_table.wake_due()
        measure_publishes.wake_due()
        while (
            cursor.execute("SELECT FROM discovery_profile WHERE due_at IS NOT NULL LIMIT 1").rowcount
            or not cursor.execute(f"SELECT FROM quality_monitorcursor WHERE {newest}").rowcount
        ):
            time.sleep(0.05)


def digest_sql(table: str, columns: Iterable[str]) -> str:
    return f"SELECT count(*) || ' rows, ' || sum(hash({', '.join(columns)})) AS digest FROM {table}"


def digest(api: Client, table: str, columns: Iterable[str]) -> str:
    return api.post("/query", {"sql": digest_sql(table, columns)})[0]["digest"]


def report(title: str, rows: Iterable[Row]) -> None:
    def cells(work: str, cost: Cost | None, remark: str) -> list[str]:
        if cost is None:
            return [work, *[""] * 6, remark]
        times = f"{cost.timing.median:.2f} s", str(len(cost.timing.seconds)), f"{cost.cpu:.2f} s"
        return [work, *times, *map(_size, (cost.written, cost.fetched, cost.timing.peak_bytes or None)), remark]

    print(f"\n{title}")
    print_table(["work", "time", "goes", "cpu", "written", "fetched", "memory", ""], (cells(*row) for row in rows))


def _size(count: float | None) -> str:
    if count is None:
        return ""
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"
