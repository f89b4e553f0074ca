"""dlt loads a Parquet file into PostgreSQL through ADBC. Prints the seconds that it took once started."""

import sys
import time

import dlt
import pyarrow.parquet as pq

url, folder, file, disposition = sys.argv[1:]


@dlt.resource(name="orders", primary_key="id", write_disposition=disposition)
def orders():
    yield from pq.ParquetFile(file).iter_batches(250_000)


start = time.perf_counter()
pipeline = dlt.pipeline("store", pipelines_dir=folder, destination=dlt.destinations.postgres(url), dataset_name="dlt")
pipeline.run(orders(), loader_file_format="parquet")
print(time.perf_counter() - start)
