"""dlt copies PostgreSQL's orders into an Iceberg table, by default through connectorx, and later merges what changed.

Prints the seconds that it took once started, and the table's metadata file.
"""

import sys
import time
from pathlib import Path

import dlt
from dlt.sources.sql_database import sql_table

url, folder, disposition, *backend = sys.argv[1:]

start = time.perf_counter()
orders = sql_table(
    url,
    table="orders",
    backend=backend[0] if backend else "connectorx",
    reflection_level="full_with_precision",
    incremental=dlt.sources.incremental("updated_at", range_start="open"),
)
lake = dlt.destinations.filesystem(f"file://{folder}/lake")
pipeline = dlt.pipeline("orders", pipelines_dir=f"{folder}/state", destination=lake, dataset_name="shop")
merge = {"disposition": "merge", "strategy": "upsert"}
pipeline.run(
    orders, table_format="iceberg", primary_key="id", write_disposition=merge if disposition == "merge" else "append"
)
print(time.perf_counter() - start, max(Path(folder).glob("lake/shop/orders/metadata/*.metadata.json")))
