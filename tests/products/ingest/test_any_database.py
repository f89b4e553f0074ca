"""The `sql` source, on PostgreSQL and MariaDB. test_contract.py holds it to the rules of every source."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from pydantic import ValidationError

from engine.addresses import AddressGuard
from engine.sources.connectors.sql import AnyDatabase
from engine.sources.errors import InputRejected, InputUnavailable, SourceError
from engine.sources.sql.client import Login, connect
from engine.sources.sql.queries import require_one_query
from products.connections.actions import try_connection, update_connection
from products.ingest import browsing
from tests.products.ingest.sql_shop import through_sqlalchemy
from tests.support.products import connector_input

AT = datetime(2026, 3, 1, 10, 0, 0, 123456, UTC)
# A column's type, a value in SQL, and the value that arrives.
SHARED = [
    ("bigint", "9007199254740993", 9007199254740993),
    ("decimal(38,10)", "1234567890123456789012345678.0123456789", Decimal("1234567890123456789012345678.0123456789")),
    ("double precision", "0.1234567890123456", 0.1234567890123456),
    ("date", "'0001-01-01'", date.min),
    ("varchar(20)", "'50% :of ''é'''", "50% :of 'é'"),
    ("time", "'12:30:00'", "12:30:00"),
]
VALUES = {
    "pg": [
        ("numeric", "0.000000000000000000012", Decimal("0.000000000000000000012")),
        ("numeric", "1e40", "1" + "0" * 40),
        ("real", "0.1", 0.1),
        ("boolean", "true", True),
        ("timestamp", "'2026-03-01 11:00:00.123456'", AT),
        ("timestamptz", "'2026-03-01 12:00:00.123456+02'", AT),
        ("bytea", r"'\x00ff'", b"\0\xff"),
        ("jsonb", """'{"a": 1.10}'""", '{"a": 1.10}'),
    ],
    "mariadb": [
        ("bigint unsigned", "18446744073709551615", Decimal(2**64 - 1)),
        ("float", "0.1234567", 0.1234567),
        ("bit(3)", "5", 5),
        ("datetime(6)", "'2026-03-01 11:00:00.123456'", AT),
        ("timestamp(6) NULL", "from_unixtime(1772359200.123456)", AT),
        ("blob", "x'00ff'", b"\0\xff"),
        ("enum('a', 'b')", "'b'", "b"),
    ],
}
SERVERS = ["pg", pytest.param("mariadb", marks=pytest.mark.slow)]


@pytest.mark.parametrize("server", SERVERS)
def test_values_arrive_exact(request, make_input, server):
    database, cases = request.getfixturevalue(server), SHARED + VALUES[server]
    through_sqlalchemy(request)
    quote = '"' if server == "pg" else "`"
    table = f"{quote}Odd %s :name{quote}"
    columns = ", ".join(f"{quote}C{place} %:x{quote} {kind}" for place, (kind, _, _) in enumerate(cases))
    values = ", ".join(value for _, value, _ in cases)
    database.run(
        f"CREATE TABLE {table} ({columns})",
        f"INSERT INTO {table} VALUES ({values}), ({', '.join(['NULL'] * len(cases))})",
    )
    things = make_input(connector_input("things", "source", "full_refresh", table="odd %s :name", timezone="CET"))
    things.sync()
    assert things.rows() == [tuple(arrives for _, _, arrives in cases), (None,) * len(cases)]


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        *(("dialect", name) for name in ("sqlite", "sqlite+pysqlite", "duckdb", "postgresql://")),
        ("host", "/var/run/postgresql"),
        ("database", "/etc/passwd"),
        *(
            ("options", text)
            for text in (
                *("passfile=x", "sslkey=x", "sslrootcert=ca.pem", "service=x", "host=/tmp", "local_infile=1"),
                *("read_default_group=x", "ssl_ca=x", "unix_socket=x", "Driver=x", "odbc_connect=x", "password=x"),
                *("sslmode=require&other=%2Fetc", "sslmode"),
            )
        ),
    ],
)
def test_no_setting_may_name_a_file_or_a_program(setting, value):
    config = {"dialect": "postgresql", "host": "db", "port": 1, "options": "sslmode=verify-full&sslrootcert=system"}
    AnyDatabase.model_validate(config)
    with pytest.raises(ValidationError) as refusal:
        AnyDatabase.model_validate(config | {setting: value})
    assert [error["loc"] for error in refusal.value.errors()] == [(setting,)]


def test_a_query_stays_inside_its_brackets():
    require_one_query("SELECT ');', [a)] FROM (SELECT 1) t -- )", "tsql")
    for grammar in ("tsql", "bigquery", ""):
        for sql in ("SELECT 1) a DROP TABLE t SELECT * FROM (SELECT 1", "SELECT 1; SELECT 2", "SELECT (1"):
            with pytest.raises(InputRejected):
                require_one_query(sql, grammar)


@pytest.mark.slow
def test_a_driver_that_got_past_the_form_still_opens_no_file(tmp_path):
    (file := tmp_path / "portal.db").touch()
    login = Login({"drivername": "sqlite", "database": str(file)})
    with pytest.raises(SourceError, match="unable to open"), connect(login, [], AddressGuard()):
        pass


@pytest.mark.slow
@pytest.mark.parametrize("server", ["pg", "mariadb"])
def test_browsing_queries_and_cursors_of_each_kind(request, make_input, admin, developer, server):
    database, moment = request.getfixturevalue(server), "timestamp" if server == "pg" else "datetime(6)"
    source = through_sqlalchemy(request)
    database.run(
        f"CREATE TABLE notes (id varchar(9) PRIMARY KEY, at {moment}, price decimal(20,2), word varchar(9))",
        "INSERT INTO notes VALUES ('a', '2026-01-01 10:00:00.000001', 1.10, 'a'), ('b', '2026-01-02', 2.10, 'b''%:x')",
        "CREATE VIEW recent AS SELECT * FROM notes",
    )
    assert {step.status for step in try_connection(source, actor=admin).steps} == {"passed"}
    tables = browsing.list_tables(source, actor=admin)
    assert [(each.name.split(".")[1], each.kind, each.key) for each in tables] == [
        ("notes", "table", ("id",)),
        ("recent", "view", ()),
    ]
    assert len(browsing.sample_table(source, tables[1].name, actor=developer, limit=1)) == 1

    notes = make_input(connector_input("notes", "source", "full_refresh"))
    for number, cursor in enumerate(["at", "price", "word"], start=3):
        query = "SELECT * FROM notes WHERE id NOT LIKE '%:z'; -- all"
        reading = {"query": query, "cursor_field": cursor, "primary_key": "id", "deletes": "keep"}
        notes.redeploy(connector_input("notes", "source", "incremental", **reading))
        notes.sync()
        database.run(f"INSERT INTO notes VALUES ('k{number}', '2026-01-0{number}', {number}, 'c{number}')")
        assert notes.sync().rows == 2
        assert [row[::2] for row in notes.rows()] == database.run("SELECT id, price FROM notes ORDER BY id")

    update_connection(source, config={"password": "hush", "dialect": "nosuch"}, actor=admin)
    assert "not installed" in try_connection(source, actor=admin).health_message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("server", "query", "complaint"),
    [
        ("pg", "SELECT 'infinity'::date AS due", r"Column due \(date\) holds"),
        ("pg", "SELECT nextval('numbers')", "read-only"),
        ("pg", "SELECT 1 / (30000 - n) FROM generate_series(1, 30000) n", "division by zero"),
        ("mariadb", "SELECT CAST('0000-00-00' AS date) AS due", r"Column due \(date\) holds"),
        ("mariadb", "SELECT nextval(numbers) AS n", "READ ONLY"),
        ("mariadb", "SELECT repeat('x', 100000000) AS long_text", "incomplete"),
    ],
)
def test_what_cannot_be_read_whole_and_exact_stores_nothing(request, make_input, server, query, complaint):
    request.getfixturevalue(server).run("CREATE SEQUENCE numbers")
    through_sqlalchemy(request)
    things = make_input(connector_input("things", "source", "full_refresh", query=query))
    with pytest.raises((InputRejected, InputUnavailable), match=complaint):
        things.sync()
    assert things.state.snapshot_id is None
