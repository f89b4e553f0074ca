"""Shops whose orders come as files: packed, and as a workbook over SFTP."""

import gzip

from tests.products.ingest.shops import Bucket, Uploads
from tests.support.products import connector_input
from tests.support.saved_files import workbook, zipped


class PackedBucket(Bucket):
    def __init__(self, request):
        super().__init__(request)
        self.described["ingestion_config"]["path"] = "*"

    def offer(self, input):
        even, odd = (self.as_csv(id for id in self.orders if id % 2 == part) for part in range(2))
        self.bucket.put("exports/0.csv.gz", gzip.compress(even.encode()))
        self.bucket.put("exports/1.zip", zipped({"1.csv": odd}))


class Sftp(Uploads):
    connector_types = ("sftp",)
    is_pulled, failures = True, ()

    def __init__(self, request):
        super().__init__(request)
        self.folder, config = request.getfixturevalue("drop"), {"path": "*", "format": "csv", "footer_rows": 0}
        self.described = connector_input("orders", "source", "full_refresh", **config)

    def offer(self, input):
        rows = [list(self.names.values()), *(list(self.record(id).values()) for id in self.orders)]
        (self.folder / "orders.xlsx").write_bytes(workbook(Orders=rows))
        (self.folder / "next.csv.filepart").write_text("id\n0")
