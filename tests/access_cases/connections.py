from urllib.parse import urlsplit

from portal.settings.environment import DATABASE_URL
from products.connections.actions import create_connection
from products.connections.queries import connections_by_name
from tests.access_cases.cast import ADMINS, MEMBERS, case

URL = urlsplit(DATABASE_URL)  # the tests' own server
CONFIG = {
    "host": URL.hostname,
    "port": URL.port,
    "database": "postgres",
    "username": URL.username,
    "password": URL.password,
}


def source(scenario):
    if "source" not in connections_by_name(["source"]):
        create_connection("source", "postgres", CONFIG, all_teams=True, actor=scenario.cast["admin"])
    return "source"


CASES = [
    case("connections:list", MEMBERS),
    case("connections:new", ADMINS, send={"type": "s3"}),
    case("POST connections:new", ADMINS),
    case("connections:detail", MEMBERS, name=source),
    case("connections:edit", ADMINS, name=source),
    case("POST connections:edit", ADMINS, name=source),
    case("POST connections:test", ADMINS, name=source),
    case("POST connections:delete", ADMINS, name=source),
    case("/connector-types", MEMBERS),
    case("/connections", MEMBERS),
    case("POST /connections", ADMINS, send={"name": "another", "connector_type": "postgres", "config": CONFIG}),
    case("/connections/{name}", MEMBERS, name=source),
    case("PATCH /connections/{name}", ADMINS, name=source, send={"classification": "public"}),
    case("DELETE /connections/{name}", ADMINS, name=source),
    case("POST /connections/{name}/test", ADMINS, name=source),
]
