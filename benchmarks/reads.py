"""One row from the lookup and realtime stores, through the API."""

import random

import django

from benchmarks.harness import Row, measure, options, report, scratch, stack


def main():
    count = int(100_000 * options(__doc__).scale)
    with scratch() as folder, stack() as (running, api):
        django.setup()
        from tests.support.products import product, write_folder

        realtime = {"type": "realtime", "config": {"key_template": "order:{id}"}}
        write_folder(folder / "orders", product("orders", endpoints=["lookup", realtime]))
        (folder / "orders.csv").write_text("id,amount\n" + "".join(f"{id},{id * 3}\n" for id in range(count)))
        assert running.akili("deploy", folder / "orders").code == 0
        assert running.akili("upload", "orders", "rows", folder / "orders.csv", "--wait").code == 0
        ids = random.Random(0)

        def look_up():
            id = ids.randrange(count)
            assert api.get("/products/orders/latest", filter=f"id:{id}") == [{"id": id, "amount": id * 3}]

        def get_key():
            id = ids.randrange(count)
            assert api.get(f"/products/orders/realtime/order:{id}")["amount"] == id * 3

        reads = {"an empty API call": lambda: api.get("/whoami"), "a lookup": look_up, "a realtime key": get_key}
        rows = [Row(work, measure(read, repeat=300), target="10 ms", p95=True) for work, read in reads.items()]
    report(f"Reads of {count:,} rows, p95", rows)


if __name__ == "__main__":
    main()
