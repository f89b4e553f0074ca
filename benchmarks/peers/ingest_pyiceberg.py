"""A script that reads PostgreSQL's orders through ADBC, and appends or upserts them with pyiceberg.

Prints the seconds that it took once started, and the table's metadata file.
"""

import sys
import time

from adbc_driver_postgresql import dbapi
from pyiceberg.catalog.sql import SqlCatalog

url, folder, since = sys.argv[1:]

start = time.perf_counter()
catalog = SqlCatalog("peer", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")
with dbapi.connect(url) as source, source.cursor() as cursor:
    cursor.execute(f"SELECT * FROM orders WHERE updated_at >= '{since}'")
    rows = cursor.fetch_arrow_table()
if catalog.table_exists("shop.orders"):
    table = catalog.load_table("shop.orders")
    table.upsert(rows, join_cols=["id"])
else:
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.orders", rows.schema)
    table.append(rows)
print(time.perf_counter() - start, table.metadata_location)
