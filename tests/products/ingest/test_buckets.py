import gzip
import random
from contextlib import nullcontext
from datetime import date
from functools import partial

import pytest

from engine.addresses import AddressGuard, AddressRefused
from engine.sources.connectors.buckets import Bucket
from engine.sources.connectors.s3 import S3
from engine.sources.errors import InputRejected, InputUnavailable
from products.connections.queries import get_connection
from products.ingest import browsing
from tests.support.products import connector_input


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


def exported(path, **config):
    return connector_input("orders", "source", "full_refresh", path=path, format="csv", **config)


def test_folders_that_name_a_value_are_columns(bucket, make_input):
    bucket.put("exports/Country=KE/_day=2020-01-31/shop=007/year=2020/a.csv", "id\n1\n")
    orders = make_input(exported("**/*.csv", columns={"country": "string"}))
    orders.sync()
    first = {"id": 1, "country": "KE", "_day": date(2020, 1, 31), "shop": "007", "year": 2020}
    assert orders.stored().to_pylist() == [first]
    bucket.put("exports/Country=a%2Fb/_day=__HIVE_DEFAULT_PARTITION__/shop=8/year=2021/b.csv", "id,year\n2,2022\n")
    orders.sync()
    assert orders.stored().to_pylist() == [first, {"id": 2, "country": "a/b", "_day": None, "shop": "8", "year": 2022}]


def test_a_file_that_lacks_a_column_of_those_before_it_is_rejected_unless_that_is_optional(bucket, make_input):
    bucket.put("exports/01.csv", "id,amount\n1,5\n")
    bucket.put("exports/02.csv", "id,amount_eur\n2,6\n")
    orders = make_input(exported("*"))
    with pytest.raises(InputRejected, match=r"02.csv has no column amount, which 01.csv has. It has: id, amount_eur"):
        orders.sync()
    orders.redeploy(exported("*", optional_columns=["amount"]))
    orders.sync()
    assert orders.rows() == [(1, 5, None), (2, None, 6)]
    orders.redeploy(exported("*", renamed_columns={"amount_eur": "amount"}), sql="SELECT id, amount FROM orders")
    bucket.put("exports/00.csv", "id,amount,unread\n0,4,x\n")
    orders.sync()
    assert orders.stored()["amount"].to_pylist() == [4, 5, 6]


def test_markers_are_passed_over_and_an_empty_data_file_only_when_that_is_declared(bucket, make_input):
    bucket.put("exports/a.csv", "id\n1\n")
    for name in ("old_$folder$", "SUCCESS", "a.csv.done", "b.csv"):
        bucket.put(f"exports/{name}", "")
    orders = make_input(exported("*"))
    with pytest.raises(InputRejected, match=r"b\.csv is empty.*empty_files: skip"):
        orders.sync()
    orders.redeploy(exported("*", empty_files="skip"))
    assert orders.sync().rows == 1


def test_files_that_change_during_the_read_are_not_mixed_with_their_old_selves(bucket, make_input, monkeypatch):
    def export_again():
        bucket.put("exports/a.csv", "id\n10\n")
        bucket.delete("exports/b.csv")
        bucket.put("exports/c.csv", "id\n30\n")

    def download(self, listed, target, real=Bucket.download):
        copied = real(self, listed, target)
        next(changes, lambda: None)()
        return copied

    bucket.put("exports/a.csv", "id\n1\n")
    bucket.put("exports/b.csv", "id\n2\n")
    changes = iter([export_again])
    monkeypatch.setattr(Bucket, "download", download)
    orders = make_input(exported("*"))
    orders.sync()
    assert orders.rows() == [(10,), (30,)]
    changes = (partial(bucket.put, "exports/a.csv", f"id\n{number}\n") for number in range(100))
    with pytest.raises(InputUnavailable, match=r"a\.csv is new, changed"):
        orders.sync()
    assert orders.rows() == [(10,), (30,)]


def test_whatever_happens_to_the_files_a_read_that_passes_is_all_of_them(bucket, make_input):
    chance, orders = random.Random(3), make_input(exported("**/*.csv"))
    bucket.put("exports/shop=a/0.csv", "id,amount\n0,1\n")
    rows, faulty, passed = {"a": (0, 1, "a")}, set(), []
    for number in range(1, 11):
        shop = chance.choice(sorted(faulty) or "bcd")
        change = chance.choice(["write", "write", "empty", "rename", *["delete"] * (shop in rows)])
        path, rows[shop] = f"exports/shop={shop}/0.csv", (number, 1, shop)
        faulty = {shop} if change in ("empty", "rename") else set()
        if change == "delete":
            bucket.delete(path)
            del rows[shop]
        else:
            bucket.put(
                path, {"write": f"id,amount\n{number},1\n", "rename": f"id,cost\n{number},1\n", "empty": ""}[change]
            )
        with pytest.raises(InputRejected) if faulty else nullcontext():
            orders.sync()
            assert orders.rows() == sorted(rows.values())
        passed.append(not faulty)
    assert set(passed) == {True, False}


def test_only_new_files_are_read_wherever_they_sort_and_their_rows_outlive_them(bucket, make_input):
    bucket.put("exports/b.csv.gz", gzip.compress(b"Order ID,amount\n1,5\n"))
    orders = make_input(exported("*", only_new_files=True))
    orders.sync()
    bucket.delete("exports/b.csv.gz")
    assert orders.sync().rows == 0
    bucket.put("exports/a.csv", "Order ID,amount\n2,lots\n")
    with pytest.raises(InputRejected, match=r"a\.csv: Line 2: Column amount"):
        orders.sync()
    bucket.put("exports/a.csv", "Order ID,amount\n2,6\n")
    assert (orders.sync().rows, orders.rows()) == (1, [(1, 5), (2, 6)])

    bucket.put("exports/a.csv", "Order ID,amount\n2,7\n")
    with pytest.raises(InputRejected, match=r"a\.csv has changed since it was read"):
        orders.sync()
    orders.redeploy(exported("*", only_new_files=True, primary_key="Order ID"))
    orders.sync()
    bucket.put("exports/a.csv", "Order ID,amount\n2,8\n")
    assert (orders.sync().rows, orders.rows()) == (1, [(2, 8)])


def test_a_session_token_is_sent_and_signed(api):
    api.answer = lambda path, query: b"<ListBucketResult/>"
    keys = {"access_key_id": "a", "secret_access_key": "b", "session_token": "for-an-hour"}
    S3(endpoint=api.url, bucket="b", **keys).test(AddressGuard(allow_private=True))
    [sent] = (request.headers for request in api.requests)
    assert (sent["X-Amz-Security-Token"], "x-amz-security-token" in sent["Authorization"]) == ("for-an-hour", True)
    with pytest.raises(ValueError, match="Give both"):
        S3(bucket="b", access_key_id="a", session_token="for-an-hour")


ONE_FILE = "<ListBucketResult><Contents><Key>a.csv</Key><Size>7</Size></Contents>{}</ListBucketResult>"
MORE = "<IsTruncated>true</IsTruncated>"


@pytest.mark.parametrize(
    ("listing", "cause"),
    [
        (ONE_FILE.format(""), "cut short, after 3 tries"),
        (ONE_FILE.format("")[:-5], "was cut short"),
        (ONE_FILE.format(MORE), "no way to the rest"),
        (ONE_FILE.format("<NextContinuationToken>b</NextContinuationToken>"), "no way to the rest"),
    ],
)
def test_a_file_or_a_listing_that_is_cut_short_is_not_taken_for_all_of_it(api, register, make_input, listing, cause):
    api.answer = lambda path, query: listing.encode() if query else b"id\n1\n"
    register("s3", endpoint=api.url, bucket="b")
    with pytest.raises(InputUnavailable, match=cause):
        make_input(exported("*")).sync()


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
    found = connection.tables(AddressGuard(allow_private=True, resolver=lambda host: ["127.0.0.1"]))
    assert [each.name for each in found] == ["0.csv", "1.csv", "2.csv"]
    assert {request.headers["Host"].partition(":")[0] for request in api.requests} == {"b.s3.example.invalid"}
    with pytest.raises(AddressRefused):
        connection.tables(AddressGuard(resolver=lambda host: ["127.0.0.1"]))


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
        S3(endpoint=api.url, bucket="b").test(AddressGuard(allow_private=True))
    assert len(api.requests) == 1


def test_a_throttled_request_is_repeated_and_a_file_that_cannot_be_had_is_named(api, register, make_input):
    listing = b"<ListBucketResult><Contents><Key>old.csv</Key></Contents></ListBucketResult>"
    answers = iter([(429, {}, b""), listing, (403, {}, b"<Error><Code>InvalidObjectState</Code></Error>")])
    api.answer = lambda path, query: next(answers)
    register("s3", endpoint=api.url, bucket="b")
    with pytest.raises(InputUnavailable, match=r"of old\.csv: InvalidObjectState"):
        make_input(connector_input("orders", "source", "full_refresh", path="*.csv", format="csv")).sync()
