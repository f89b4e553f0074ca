import secrets
from types import SimpleNamespace

import pytest
from pyarrow.fs import S3FileSystem

from products.connections.queries import get_connection
from products.ingest import browsing
from products.ingest.actions import InputRejected, InputUnavailable
from tests.products.ingest import servers
from tests.support.products import connector_input


@pytest.fixture(scope="module")
def s3_server():
    with servers.s3() as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_server, register):
    name, keys = f"b{secrets.token_hex(4)}", {"access_key": "tester", "secret_key": secrets.token_hex()}
    files = S3FileSystem(endpoint_override=s3_server, region="us-east-1", allow_bucket_creation=True, **keys)
    files.create_dir(name)
    register("s3", endpoint=s3_server, bucket=name, prefix="exports/", **keys)

    def put(path, text):
        with files.open_output_stream(f"{name}/{path}") as file:
            file.write(text.encode())

    return SimpleNamespace(put=put)


def test_the_files_that_match_are_one_table_in_types_that_hold_them_all(bucket, make_input, developer):
    orders = make_input(connector_input("orders", "source", "full_refresh", path="orders/*", format="csv"))
    with pytest.raises(InputUnavailable, match="No file matches"):
        orders.sync()
    bucket.put("exports/orders/a.csv", "id,fee,code,day\n1,2,1.10,\n")
    bucket.put("exports/orders/b.csv", "ID;Fee;Code;Day;Note\n2;2,5;x;2020-01-01;late\n")
    for other in ("exports/orders/_SUCCESS", "exports/orders/old/c.csv", "orders/outside.csv"):
        bucket.put(other, "id\n9\n")
    orders.sync()
    assert [tuple(map(str, row)) for row in orders.rows()] == [
        ("1", "2.0", "1.10", "None", "None"),
        ("2", "2.5", "x", "2020-01-01", "late"),
    ]
    listed = browsing.list_tables(get_connection("source"), actor=developer)
    assert [each.name for each in listed] == ["orders/a.csv", "orders/b.csv", "orders/old/c.csv"]
    assert browsing.sample_table(get_connection("source"), "orders/a.csv", actor=developer)["id"].to_pylist() == [1]

    bucket.put("exports/orders/d.csv", "id,fee\n3\n")
    with pytest.raises(InputRejected, match=r"orders/d\.csv: Line 2"):
        orders.sync()
    assert len(orders.rows()) == 2
