"""What can be connected, and where a connection's test stops."""

import secrets
from urllib.parse import urlsplit

import psycopg
import pytest

from engine.sources.connectors import SOURCES
from products.connections import actions
from tests.support.command import akili_as
from tests.support.web import Api, signed_in


def test_the_gallery_shows_what_is_installed_and_how_to_add_the_rest(admin, viewer, monkeypatch):
    monkeypatch.setattr(SOURCES.load("mysql"), "driver", "a_missing_driver")
    monkeypatch.setattr(SOURCES.load("mysql"), "extra", "mysql")
    listed = {each["label"]: each for each in Api(viewer).data("/connector-types")}
    assert (listed["PostgreSQL"]["status"], listed["MySQL or MariaDB"]["status"]) == ("installed", "available")
    assert all(each["summary"] and bool(each["install"]) == (each["status"] == "available") for each in listed.values())

    page = signed_in(admin).get("/connections").text
    assert ("?type=postgres" in page, "?type=mysql" in page, "akili-portal[mysql]" in page) == (True, False, True)
    assert "?type=" not in signed_in(viewer).get("/connections").text
    assert "An operator can add" in signed_in(admin).get("/new-connection?type=mysql").text


@pytest.mark.slow
def test_following_each_steps_fix_leads_to_a_connection_that_is_ready(admin, viewer, empty_database, live_server):
    url, user = urlsplit(empty_database), f"u{secrets.token_hex(4)}"
    config = {"host": url.hostname, "port": url.port, "database": "absent", "username": user, "password": "outdated"}
    shop, akili = actions.create_connection("shop", "postgres", config, actor=admin), akili_as(admin, live_server)

    def stops_at(name, status, fix):
        tested = akili("connection", "test", "shop")
        steps = Api(admin).data("/connections/shop")["steps"]
        assert [step["name"] for step in steps] == ["name", "connect", "sign_in", "rights", "capture"]
        first = next(step for step in steps if step["status"] != "passed")
        assert (first["name"], first["status"], tested.code) == (name, status, int(status == "failed"))
        assert all(fix in each for each in (first["fix"], tested.out, signed_in(admin).get("/connections/shop").text))
        assert fix not in signed_in(viewer).get("/connections/shop").text + Api(viewer).get("/connections/shop").text

    with psycopg.connect(empty_database, autocommit=True) as server:
        server.execute(f"CREATE ROLE {user} LOGIN PASSWORD 'hush'; CREATE TABLE orders (id int PRIMARY KEY)")
        stops_at("sign_in", "failed", "enter its login again")
        actions.update_connection(shop, config={"password": "hush"}, actor=admin)
        stops_at("rights", "failed", "what it names exists")
        actions.update_connection(shop, config={"database": url.path[1:]}, actor=admin)
        stops_at("rights", "warning", "Grant it SELECT")
        server.execute(f"GRANT SELECT ON orders TO {user}")
        for fix in (f"ALTER ROLE {user} WITH REPLICATION", f"GRANT CREATE ON DATABASE {url.path[1:]} TO {user}"):
            stops_at("capture", "warning", fix)
            server.execute(fix)
        stops_at("capture", "warning", "make the user its owner")
        server.execute(f"ALTER TABLE orders OWNER TO {user}")
    tried = Api(admin).post("/connections/shop/test").json()["data"]
    assert (tried["ok"], {step["status"] for step in tried["steps"]}) == (True, {"passed"})
    assert "akili tap add" in akili("connection", "types").out


@pytest.mark.slow
def test_a_form_shows_only_the_credentials_that_its_choice_sends(admin, page_as):
    page = page_as(admin)
    page.goto("/new-connection?type=http")
    for choice, shown in {"none": [], "oauth2": ["Client secret"], "basic": ["Password"]}.items():
        page.get_by_label("Authentication", exact=True).select_option(choice)
        labels = ("Token", "Password", "Client secret")
        assert [each for each in labels if page.get_by_label(each, exact=True).is_visible()] == shown
