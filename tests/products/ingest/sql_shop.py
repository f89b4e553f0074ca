"""The shop in PostgreSQL and MariaDB, read through SQLAlchemy."""

from products.connections.actions import delete_connection
from products.connections.queries import get_connection
from tests.products.ingest import shops


def through_sqlalchemy(request, **changes):
    """Replace the connection `source` by one of type `sql` to the same database."""
    native = get_connection("source")
    config = {name: value for name, value in (native.config | native.unseal()).items() if name != "ssl_mode"}
    config["dialect"] = {"postgres": "postgresql", "mysql": "mysql"}[native.connector_type]
    delete_connection(native, actor=request.getfixturevalue("admin"))
    return request.getfixturevalue("register")("sql", **config | changes)


class ThroughSqlAlchemy:
    # The extras differ from `sql` only in their forms and dialects: see test_sql_extras.py.
    connector_types = ("sql", "sqlserver", "oracle", "snowflake", "bigquery", "trino")

    def __init__(self, request):
        super().__init__(request)
        through_sqlalchemy(request)


class SqlTable(ThroughSqlAlchemy, shops.Table):
    pass


class SqlIncremental(ThroughSqlAlchemy, shops.Incremental):
    pass


class SqlIncrementalMysql(ThroughSqlAlchemy, shops.IncrementalMysql):
    pass
