import errno
import json
import socket
import socketserver
import threading
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest
from cryptography.fernet import Fernet
from django.core.management import call_command

from engine import addresses
from engine.sources.errors import InputUnavailable
from products.connections import actions
from products.connections.queries import get_connection
from products.connections.tasks import check_connection
from products.deploys.actions import retire, validate
from tenants.errors import Conflict
from tenants.models import Event
from tests.support.command import akili_as
from tests.support.products import connector_input, product
from tests.support.web import Api, signed_in

MANUAL = {"schedule": {"type": "manual"}}


@pytest.fixture
def config(postgres):
    url = urlsplit(postgres)
    return {"host": url.hostname, "port": url.port, "database": "postgres"} | {
        "username": url.username,
        "password": url.password,
    }


@pytest.fixture
def shop(admin, config):
    return actions.create_connection("shop", "postgres", config, all_teams=True, actor=admin)


def test_every_tenant_has_a_public_uploads_connection_that_cannot_be_changed(admin):
    api = Api(admin)
    assert [(each["name"], each["classification"]) for each in api.data("/connections")] == [("uploads", "public")]
    assert api.delete("/connections/uploads").status_code == 409
    assert api.patch("/connections/uploads", {"classification": "restricted"}).status_code == 409


def test_a_secret_is_encrypted_never_shown_and_rotated_by_giving_it_alone(admin, viewer, config):
    api, secret = Api(admin), config["password"]
    new = {"name": "shop", "connector_type": "postgres", "config": config | {"password": "outdated"}}
    assert "password" not in api.post("/connections", new).json()["data"]["config"]
    assert api.post("/connections", new).status_code == 409
    assert "password authentication failed" in api.post("/connections/shop/test").json()["data"]["message"]

    assert secret not in api.patch("/connections/shop", {"config": {"password": secret}}).text
    assert api.post("/connections/shop/test").json()["data"]["ok"]
    assert secret not in str(vars(get_connection("shop")))
    assert Api(viewer).data("/connections/shop")["config"] is None


def test_a_stored_secret_is_never_sent_to_a_new_address(admin, shop):
    answer = Api(admin).patch("/connections/shop", {"config": {"host": "other.example.com"}})
    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (422, "config.password")


@pytest.mark.parametrize(
    ("connector_type", "config", "field", "message"),
    [
        ("postgress", {}, "connector_type", "Did you mean postgres?"),
        ("postgres", {"database": "d", "username": "u"}, "config.host", "required"),
        ("postgres", {"host": "/run/postgresql", "database": "d", "username": "u"}, "config.host", "db.example.com"),
        ("postgres", {"host": "db:5432", "database": "d", "username": "u"}, "config.host", "port has its own"),
        ("postgres", {"host": "h", "database": " ", "username": "u"}, "config.database", "required"),
        ("s3", {"bucket": "s3://orders"}, "config.bucket", "no s3://"),
        ("kafka", {"brokers": "h:1", "security_protocol": "sasl_ssl"}, "config", "give the username and the password"),
        ("kafka", {"brokers": "h:1", "username": "u", "password": "hush"}, "config.username", "only with security_"),
        ("http", {"base_url": "https://example.com", "token": "hush"}, "config.token", "only with auth_type bearer"),
        ("http", {"base_url": "https://example.com/v1", "health_path": "../v2"}, "config", "under the base_url"),
        ("mysql", {"host": "h", "database": "d", "username": "u", "pasword": "hush"}, "config.pasword", "password?"),
        ("kafka", {"brokers": "no-port"}, "config.brokers", "host:port"),
        ("http", {"base_url": "https://user:hush@example.com"}, "config.base_url", "password"),
        ("http", {"base_url": "https://example.com", "auth_type": "bearer"}, "config", "give the token"),
    ],
)
def test_a_bad_config_is_refused_by_field_without_repeating_it(admin, connector_type, config, field, message):
    answer = Api(admin).post("/connections", {"name": "shop", "connector_type": connector_type, "config": config})
    [error] = answer.json()["errors"]
    assert (answer.status_code, error["field"], message in error["message"]) == (422, field, True)
    assert "hush" not in answer.text


def test_pasted_spaces_are_trimmed_from_all_but_a_password(admin):
    config = {"host": " db.example.com\n", "database": "shop ", "username": " u", "password": " hush "}
    shop = actions.create_connection("shop", "postgres", config, actor=admin)
    assert [shop.config[name] for name in ("host", "database", "username")] == ["db.example.com", "shop", "u"]
    assert shop.unseal() == {"password": " hush "}
    topics = actions.create_connection("topics", "kafka", {"brokers": [" a:1", "[::1]:2, c:3,"]}, actor=admin)
    assert topics.config["brokers"] == "a:1,[::1]:2,c:3"


def test_another_way_of_signing_in_drops_the_old_login_without_asking_for_it(admin):
    config = {"base_url": "https://example.com", "auth_type": "basic", "username": "u", "password": "hush"}
    web = actions.create_connection("web", "http", config, actor=admin)
    actions.update_connection(web, config={"auth_type": "bearer", "token": "t0ken", "username": "u"}, actor=admin)
    assert (web.unseal(), web.config["username"]) == ({"token": "t0ken"}, "")
    page = signed_in(admin).get(web.get_absolute_url()).text
    assert ("bearer" in page, "X-API-Key" in page) == (True, False)


@pytest.mark.parametrize(
    ("connector_type", "message"),
    [
        ("postgres", "PostgreSQL says: Connection refused. Is the server running"),
        ("mysql", "The server cannot be reached: Connection refused."),
    ],
)
def test_a_closed_port_is_reported_in_whole_sentences(admin, config, connector_type, message):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        shop = actions.create_connection(
            "shop", connector_type, config | {"port": unheard.getsockname()[1]}, actor=admin
        )
        assert actions.try_connection(shop, actor=admin).health_message.startswith(message)


def test_a_database_with_no_route_to_it_is_down(admin, config, monkeypatch):
    monkeypatch.setattr(addresses, "create_connection", Mock(side_effect=OSError(errno.EHOSTUNREACH, "No route")))
    shop = actions.create_connection("shop", "mysql", config, actor=admin)
    assert actions.try_connection(shop, actor=admin).health_message == "The server cannot be reached: No route."


def test_a_server_that_answers_in_another_protocol_is_down(admin):
    class Greeter(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(4096)
            self.request.sendall(b"d\0\0\0\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Greeter) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        config = {"base_url": f"http://127.0.0.1:{server.server_address[1]}"}
        web = actions.try_connection(actions.create_connection("web", "http", config, actor=admin), actor=admin)
    assert web.health_message.endswith("does not speak HTTP.")


def test_a_source_error_with_any_bytes_can_be_stored(admin, shop, monkeypatch):
    monkeypatch.setattr(shop.kind, "test", Mock(side_effect=InputUnavailable("a\0b\ud800")))
    actions.try_connection(shop, actor=admin)
    assert get_connection("shop").health_message == "ab\\ud800"


def test_the_sweep_reports_a_connection_going_down_and_coming_back_once_each(admin, shop, work):
    for database, health in (("postgres", "healthy"), ("absent", "down"), ("absent", "down"), ("postgres", "healthy")):
        actions.update_connection(shop, config={"database": database}, actor=admin)
        check_connection.wake_due()
        work()
        assert get_connection("shop").health == health
    assert Event.objects.filter(type__in=["connection.down", "connection.recovered"]).count() == 2


def test_a_connection_in_use_cannot_be_deleted_and_raises_its_products_with_it(admin, team, shop, mesh):
    reads = connector_input("rows", "shop", "full_refresh", query="SELECT 1 AS id, 2 AS amount")
    orders = mesh.deploy(product(inputs=[reads], compute=MANUAL))
    assert orders.run().status == "succeeded"
    assert Api(admin).data("/connections/shop")["products"] == ["sales.orders"]
    with pytest.raises(Conflict, match="in use by orders"):
        actions.delete_connection(shop, actor=admin)
    actions.update_connection(shop, classification="confidential", teams=[team], actor=admin)
    assert orders.product.classification == "confidential"
    retire(orders.product, actor=admin)
    actions.delete_connection(shop, actor=admin)


@pytest.mark.parametrize(
    ("connector_type", "strategy", "keys", "said"),
    [
        ("mysql", "cdc", {"primary_key": "id"}, "Use full_refresh or incremental."),
        ("postgres", "full_refresh", {"path": "*.csv"}, "path is for files"),
        ("s3", "full_refresh", {}, "needs a path"),
        ("http", "api_poll", {"url": "https://example.org/v1", "method": "GET"}, "not under"),
    ],
)
def test_an_input_that_its_connection_cannot_serve_is_refused_at_deploy(
    admin, config, connector_type, strategy, keys, said
):
    configs = {"s3": {"bucket": "orders"}, "http": {"base_url": "https://example.com/v1"}}
    actions.create_connection("shop", connector_type, configs.get(connector_type, config), all_teams=True, actor=admin)
    problems = validate(
        product(inputs=[connector_input("rows", "shop", strategy, **keys)], compute=MANUAL), actor=admin
    )
    assert [p.at.file for p in problems if said in f"{p.message} {p.fix}"] == ["inputs.yaml"], problems


def test_secrets_move_to_a_new_key_and_a_lost_key_is_named(admin, shop, settings):
    old, new = settings.ENCRYPTION_KEYS, [Fernet.generate_key().decode()]
    settings.ENCRYPTION_KEYS = new
    assert "AKILI_ENCRYPTION_KEYS" in actions.try_connection(shop, actor=admin).health_message
    settings.ENCRYPTION_KEYS = new + old
    call_command("reencrypt_secrets")
    settings.ENCRYPTION_KEYS = new
    assert actions.try_connection(get_connection("shop"), actor=admin).health == "healthy"


def test_the_command_creates_and_tests_a_connection(admin, config, live_server):
    akili = akili_as(admin, live_server)
    made = akili(
        "connection", "create", "--name", "shop", "--connector-type", "postgres", "--config", json.dumps(config)
    )
    assert made.code == 0, made.err
    assert "PostgreSQL" in akili("connection", "test", "shop").out
    actions.update_connection(get_connection("shop"), config={"database": "absent"}, actor=admin)
    failed = akili("connection", "test", "shop", "--json")
    assert (failed.code, '"absent" does not exist' in failed.json["message"]) == (1, True)
