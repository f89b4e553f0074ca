import secrets
from types import SimpleNamespace

import pytest
from pyarrow.fs import S3FileSystem

from engine.sources.addresses import AddressRefused, Guard
from engine.sources.connectors import S3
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


def test_names_with_spaces_and_signs_are_read(bucket, make_input):
    bucket.put("exports/Q1 sales+returns 100%/Été #1.CSV", "id\n1\n")
    orders = make_input(connector_input("orders", "source", "full_refresh", path="Q1 sales+*/*.CSV"))
    orders.sync()
    assert orders.rows() == [(1,)]


def test_a_long_listing_is_read_to_its_end_at_the_address_that_was_checked(api):
    def listing(path, query):
        number = int(query.get("continuation-token", 0))
        more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{number + 1}</NextContinuationToken>"
        found = f"<Contents><Key>{number}.csv</Key></Contents>{more * (number < 2)}"
        return f"<ListBucketResult>{found}</ListBucketResult>".encode()

    api.answer = listing
    connection = S3(endpoint=api.url.replace("127.0.0.1", "s3.example.invalid"), bucket="b", path_style=False)
    found = connection.tables(Guard(allow_private=True, resolver=lambda host: ["127.0.0.1"]))
    assert [each.name for each in found] == ["0.csv", "1.csv", "2.csv"]
    assert {request.headers["Host"].partition(":")[0] for request in api.requests} == {"b.s3.example.invalid"}
    with pytest.raises(AddressRefused):
        connection.tables(Guard(resolver=lambda host: ["127.0.0.1"]))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((307, {"Location": "/elsewhere"}, b""), "not followed"),
        ((301, {"x-amz-bucket-region": "eu-west-1"}, b""), "is in eu-west-1"),
        ((403, {}, b"<Error><Code>AccessDenied</Code><Message>No</Message></Error>"), "AccessDenied: No"),
        (b"<html>", "not S3's"),
        ((401, {}, {}), "401, not as S3 does"),
    ],
)
def test_a_redirect_or_a_refusal_is_reported_and_goes_no_further(api, answer, cause):
    api.answer = lambda path, query: answer
    with pytest.raises(InputUnavailable, match=cause):
        S3(endpoint=api.url, bucket="b").test(Guard(allow_private=True))
    assert len(api.requests) == 1


def test_a_throttled_request_is_repeated_and_a_file_that_cannot_be_had_is_named(api, register, make_input):
    listing = b"<ListBucketResult><Contents><Key>old.csv</Key></Contents></ListBucketResult>"
    answers = iter([(429, {}, b""), listing, (403, {}, b"<Error><Code>InvalidObjectState</Code></Error>")])
    api.answer = lambda path, query: next(answers)
    register("s3", endpoint=api.url, bucket="b")
    with pytest.raises(InputUnavailable, match=r"of old\.csv: InvalidObjectState"):
        make_input(connector_input("orders", "source", "full_refresh", path="*.csv", format="csv")).sync()
