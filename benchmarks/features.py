"""The features that no other topic times, through page, API and command, at two sizes ten times apart.

Each row also counts the stack's SQL statements, which should not grow with rows.
"""

import secrets
from collections.abc import Callable, Iterator

import django

from benchmarks import harness
from benchmarks.data.routes import Portal, Work
from benchmarks.scenarios import changing, lists, rows, sources
from portal.cli.output import print_table

Feature = Callable[[Portal, str, int], Iterator[Work]]  # given a name for its products, and a size

FEATURES: dict[Feature, tuple[int, str]] = {  # with the larger size
    sources.http_source: (20_000, "rows"),
    sources.json_schema_topic: (20_000, "messages"),
    sources.new_files: (100, "files"),
    rows.held_rows: (100_000, "rows"),
    rows.reading_rows: (50_000, "rows"),
    rows.masks_and_erasure: (200_000, "rows"),
    changing.jinja: (20, "products"),
    changing.dbt_import: (20, "models"),
    changing.changing_a_graph: (20, "products below"),
    changing.versions: (200, "columns"),
    changing.clearances: (100, "columns"),
    lists.access_history: (100, "grants"),
    lists.glossary: (100, "terms"),
}


def time_feature(portal: Portal, feature: Feature, scale: float, repeat: int) -> None:
    large, unit = FEATURES[feature]
    sizes, found = (max(2, int(large * scale / 10)), max(20, int(large * scale))), {}
    for size in sizes:
        for work in feature(portal, f"x{secrets.token_hex(3)}", size):
            for route, cost in portal.time(work, repeat):
                found.setdefault((work.title, route), []).append(cost)
    print(f"\n{feature.__name__}: {sizes[0]:,} and {sizes[1]:,} {unit}")
    print_table(
        ["work", "route", "time", "growth", "statements"],
        (
            [
                *key,
                f"{a.seconds:.2f}, {b.seconds:.2f} s",
                f"{b.seconds / a.seconds:.1f}x",
                f"{a.statements}, {b.statements}",
            ]
            for key, (a, b) in found.items()
        ),
    )


def main() -> None:
    given = harness.options(__doc__)
    with harness.scratch() as folder, harness.stack(AKILI_API_CALLS_PER_TOKEN=10**6) as (running, api):
        django.setup()
        (portal := Portal(running, api, folder)).start_counting()
        for feature in FEATURES:
            time_feature(portal, feature, given.scale, given.repeat)


if __name__ == "__main__":
    main()
