"""From the start of an upload until its rows are published and readable."""

import django

from benchmarks.harness import ReportRow, deploy, measure, options, report, scratch, stack, wait_until_idle
from engine import duck
from portal.cli.client import route

COLUMNS = {
    "id": "integer",
    "shop": "string",
    "sold_at": "timestamp",
    "status": "string",
    "quantity": "integer",
    "price": "decimal(10,2)",
    "weight": "float",
    "note": "string",
}
ROWS = """
    SELECT i AS id, 'shop-' || hash(i) % 500 AS shop, TIMESTAMPTZ '2026-01-01' + to_seconds(i * 7) AS sold_at,
        ['paid', 'sent', 'returned'][1 + i % 3] AS status, 1 + i % 9 AS quantity,
        (hash(i, 1) % 100000 / 100)::DECIMAL(10, 2) AS price, hash(i, 2) % 5000 / 8 AS weight, md5(i::TEXT) AS note
    FROM range({count}) AS rows(i)
"""
TOTALS = f"SELECT sum(hash({', '.join(f'{name}::VARCHAR' for name in COLUMNS)}))::VARCHAR AS total FROM {{rows}}"
MERGING = {"mode": "append", "primary_key": "id"}


def main():
    chosen = options(__doc__)
    with scratch() as folder, stack() as (running, api):
        django.setup()
        from tests.support.products import check, product, upload_input

        checks = [
            check("completeness", column="shop"),
            check("range", column="price", min=0),
            check("accepted_values", column="status", values=["paid", "sent", "returned"]),
            check("regex", column="shop", pattern=r"shop-\d+"),
        ]
        rows = []
        usual = int(300_000 * chosen.scale)
        for format, merging in (("csv", {}), ("parquet", {}), ("json", {}), ("csv", MERGING)):
            name = f"sales-{format}{'-merged' if merging else ''}"
            inputs = [upload_input(format=format, **merging)]
            sql = "FROM rows WHERE now() IS NOT NULL"  # so that the same file makes a full run each time
            deploy(running, product(name, columns=COLUMNS, inputs=inputs, checks=checks, sql=sql))
            for count in sorted({1_000, usual, 10 * usual}):
                file = folder / f"{count}.{format}"
                if not file.exists():
                    with duck.connect() as database:
                        database.execute(f"COPY ({ROWS.format(count=count)}) TO {duck.literal(file)}")

                def upload(file=file, name=name, count=count):
                    started = api.upload(route("products", name, "inputs", "rows", "uploads"), file)["run"]
                    run = api.poll(route("runs", started["id"]), until=lambda run: run["finished_at"])
                    assert (run["status"], run["rows"]) == ("succeeded", count), run

                timing = measure(
                    upload, repeat=chosen.repeat if count <= usual else 1, before=wait_until_idle, here=False
                )
                published = api.post("/query", {"sql": TOTALS.format(rows=name.replace("-", "_"))})
                [(wanted,)] = duck.connect().execute(TOTALS.format(rows=f"({ROWS.format(count=count)})")).fetchall()
                assert published == [{"total": wanted}], f"{name} has other rows"
                work = f"{format}{' merged by key' if merging else ''}, {count:,} rows"
                rows.append(ReportRow(f"{work}, {file.stat().st_size / 1e6:.1f} MB", timing))
        report("Upload to published: 8 columns, 4 checks. The largest size is timed once", rows)


if __name__ == "__main__":
    main()
