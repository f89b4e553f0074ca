import pyarrow as pa
import pytest

from engine.manifests import FileOptions, load, parse
from engine.manifests.arrow import schema_of
from engine.scaffold.from_data import from_file, from_table
from engine.scaffold.from_products import Upstream, from_products
from engine.scaffold.proposal import ProductIdentity
from engine.sources.files import read_file
from tests.support.builds import read, run_build, write_rows
from tests.support.products import product

CALLS = ProductIdentity("calls", "harbour", "port-team")


def valid(files):
    parsed = parse(files)
    assert parsed.problems == []
    return parsed.definition


def types(definition):
    return {column.name: str(column.type) for column in definition.output.columns}


def checks(definition):
    return {check.name: check for check in definition.quality.checks}


@pytest.fixture
def propose(tmp_path):
    def propose(text, identity=CALLS):
        (path := tmp_path / "calls.csv").write_text(text)
        return valid(from_file(identity, path, format="csv", options=FileOptions(), scratch=tmp_path))

    return propose


def rows_of(build):
    assert build.passed
    assert all(result.passed for result in build.results)
    return read(build.rows)


def test_a_messy_file_gives_a_product_that_passes_its_own_checks_on_it(propose, tmp_path):
    definition = propose(
        "Harbour report\n\n"
        " Call ID ;Order;2024 Fee (EUR);Флаг;Tied up;Zip;Note\n"
        "1;first;1.204,50;NO;31.01.2030;00420;=1+1\n"
        "2;second;NA;SE;01.02.2030;01100;\n"
    )
    assert types(definition) == {
        "call_id": "integer",
        "order": "string",
        "column_2024_fee_eur": "decimal(18,2)",
        "column_4": "string",
        "tied_up": "date",
        "zip": "string",
        "note": "string",
    }
    config, hints = definition.inputs[0].ingestion_config, schema_of(definition.output)
    upload = read_file(tmp_path / "calls.csv", format="csv", config=config, hints=hints, scratch=tmp_path).read_all()
    rows = rows_of(run_build(tmp_path, definition.files, {"raw-calls": upload}))
    assert [(row["zip"], row["column_4"], str(row["column_2024_fee_eur"])) for row in rows] == [
        ("00420", "NO", "1204.50"),
        ("01100", "SE", "None"),
    ]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("remark,fee,call_id\na,5,1\nb,6,2\n", ("call_id",)),
        ("code,fee\na,5\nb,6\n", ("code",)),
        ("pier,day,fee\na,2030-01-01,5\na,2030-01-02,6\nb,2030-01-01,7\n", ("pier", "day")),
        ("pier,day,fee\na,2030-01-01,5\na,2030-01-02,6\nb,2030-01-03,7\n", ("pier", "day")),
        ("pier,day,fee\na,2030-01-01,5\nb,2030-01-02,6\n", ("pier", "day")),
        ("call_id,line,fee\n1,1,5\n1,2,6\n2,1,7\n", ("call_id", "line")),
        ("pier,fee\na,5\na,6\n", ("row_id",)),
        ("call_id,fee\n1,5\n,6\n", ("row_id",)),
        ("call_id,fee\n", ("row_id",)),
    ],
)
def test_the_key_is_what_a_person_would_choose_and_never_an_amount(propose, text, key):
    assert propose(text).output.key == key


@pytest.mark.parametrize(("sailing", "key"), [(lambda n: n % 20, ("day", "sailing")), (lambda n: n, ("row_id",))])
def test_a_number_is_part_of_the_key_only_where_chance_cannot_have_made_it_so(propose, sailing, key):
    rows = "".join(f"north,2030-01-{n // 20 + 1:02},{sailing(n)}\n" for n in range(600))
    assert propose(f"pier,day,sailing\n{rows}").output.key == key


@pytest.mark.parametrize(
    ("text", "null_values", "fee"),
    [
        ("id,fee\n1,NA\n2,5\n", ("NA",), "integer"),
        ("id,fee,note\n1,N/A,-\n2,5,fine\n", ("N/A",), "integer"),
        ("id,fee,country\n1,NA,NA\n2,5,KE\n", (), "string"),
        ("id,fee\n1,NA\n2,waived\n", (), "string"),
    ],
)
def test_a_placeholder_means_no_value_only_where_it_cannot_be_text(propose, text, null_values, fee):
    definition = propose(text)
    assert (definition.inputs[0].ingestion_config.null_values, types(definition)["fee"]) == (null_values, fee)


FLAGS = "id,flag,fee,change\n" + "".join(f"{n},{['NO', 'null', 'a: b'][n % 3]},{n},-{n + 1}\n" for n in range(30))


def test_checks_hold_what_was_seen_and_only_warn(propose):
    proposed = checks(propose(FLAGS))
    assert proposed["flag_is_known"].config.values == ("NO", "a: b", "null")
    assert "fee_is_not_negative" in proposed
    assert "change_is_not_negative" not in proposed
    assert [name for name, check in proposed.items() if check.blocking] == ["has_rows"]


def test_no_value_of_a_sensitive_product_is_written_into_its_manifests(propose):
    definition = propose(FLAGS, ProductIdentity("calls", "harbour", "port-team", "confidential"))
    assert "a: b" not in "".join(definition.files.values())


@pytest.mark.parametrize(("key", "strategy"), [(["Call"], "incremental"), ([], "full_refresh")])
def test_a_table_with_a_key_and_a_time_of_change_is_read_incrementally(tmp_path, key, strategy):
    rows = pa.table({"Call": [1, 2], "updated_at": pa.array([1, 2], pa.timestamp("us", "UTC"))})
    files = from_table(
        CALLS, rows.to_reader(), connection="port", table="public.calls", key=key, scratch=tmp_path, options={}
    )
    definition = valid(files)
    assert (definition.inputs[0].ingestion_strategy, definition.output.key) == (strategy, ("call",))
    assert definition.compute.schedule.type == "cron"


def upstream(name, /, **columns):
    return Upstream(name, "harbour", "1.2.0", load(product(name, columns=columns)).output)


SHIPS = upstream("ships", id="integer", name="string")
VISITS = upstream("visits", id="integer", ship_id="integer", name="string")
FEES = upstream("fees", id="integer", visit_id="integer", amount={"type": "integer", "role": "measure"})
TABLES = {
    "ships": pa.table({"id": [1, 2], "name": ["Tern", "Skua"]}),
    "visits": pa.table({"id": [1, 2], "ship_id": [2, 2], "name": ["spring", "autumn"]}),
    "fees": pa.table({"id": [1, 2, 3], "visit_id": [1, 1, 1], "amount": [5, 6, 7]}),
}


def test_products_are_joined_on_their_keys_and_no_join_repeats_a_row(tmp_path):
    files = from_products(CALLS, [SHIPS, VISITS, FEES])
    assert [each.version for each in valid(files).inputs] == ["^1.2.0"] * 3
    build = run_build(tmp_path, files, TABLES, references={"harbour.ships": write_rows(tmp_path, TABLES["ships"])})
    assert rows_of(build) == [
        {"id": 1, "ship_id": 2, "name": "spring", "ship_name": "Skua", "fee_count": 3, "total_amount": 18},
        {"id": 2, "ship_id": 2, "name": "autumn", "ship_name": "Skua", "fee_count": 0, "total_amount": None},
    ]


def test_two_products_are_not_joined_just_because_both_have_an_id():
    definition = valid(from_products(CALLS, [SHIPS, FEES]))
    assert definition.output.names == ("id", "name")
    assert "-- No column of fees matches a key of ships" in definition.logic


def test_an_internal_products_checks_list_its_statuses_but_not_its_customers(propose):
    rows = "".join(f"{n},{['Acme', 'Globex'][n % 2]},{['open', 'paid'][n % 2]}\n" for n in range(30))
    definition = propose(f"id,customer,order_status\n{rows}")
    assert checks(definition)["order_status_is_known"].config.values == ("open", "paid")
    assert "Acme" not in "".join(definition.files.values())


def test_the_checks_of_a_restricted_product_are_not_named_after_its_hidden_columns(propose):
    definition = propose(
        "id,illness,fee\n1,flu,4.5\n2,gout,7.5\n", ProductIdentity("calls", "ward", "nurses", "restricted")
    )
    assert list(checks(definition)) == ["has_rows", "completeness", "completeness_2", "range"]


def test_columns_that_look_personal_get_masks_which_products_made_from_them_keep(propose):
    people = propose(
        "Id,First name,Login,Phone number,Birth date,Address id,Email verified,Ship name,Name\n"
        "1,Ada,ada@example.com,+47 555 0101,1990-01-31,7,true,Fram,Ada L\n"
        "2,Bo,bo@example.org,+47 555 0102,1985-06-30,8,false,Maud,Bo K\n"
    )
    masks = {"first_name": "redact", "login": "hash", "phone_number": "last_four", "birth_date": "null"}
    masks["name"] = "redact"
    assert propose("Id,Name\n1,Fram\n2,Maud\n").output.masks == {}
    assert people.output.masks == masks
    below = from_products(
        ProductIdentity("crew", "harbour", "port-team"), [Upstream("calls", "harbour", "1.0.0", people.output)]
    )
    assert valid(below).output.masks == masks
