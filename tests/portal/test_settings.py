"""What our settings come to in the libraries that read them."""

import runpy
import ssl

import pytest
from celery import Celery
from django.db import connection
from django.http.request import split_domain_port, validate_host

from portal.settings import environment


@pytest.fixture
def read(monkeypatch):
    def run(module):
        return runpy.run_path(environment.__file__.replace("environment.py", f"{module}.py"))

    def read(area, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"AKILI_{name}", value)
        for name, value in run("environment").items():
            if name.isupper():
                monkeypatch.setattr(environment, name, value)
        return run(area)

    return read


@pytest.mark.parametrize(
    ("url", "tls"),
    [
        ("redis://redis.example.com", False),
        ("rediss://redis.example.com", {"ssl_cert_reqs": ssl.CERT_REQUIRED}),
        ("rediss://redis.example.com?ssl_ca_certs=/ca.pem", {"ssl_ca_certs": "/ca.pem"}),  # redis-py then checks
    ],
)
def test_celery_checks_the_certificate_of_a_redis_with_tls(read, url, tls):
    with Celery(set_as_current=False, fixups=[]) as app:
        app.config_from_object(read("base", REDIS_URL=url), namespace="CELERY")
        assert app.connection().ssl == tls


def test_the_database_session_is_set_up_without_the_startup_options_that_pgbouncer_refuses(db):
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_setting('jit'), current_setting('tcp_keepalives_idle')")
        assert cursor.fetchone() == ("off", "30")
    sent = connection.connection.info.get_parameters()
    assert ("options" in sent, sent["keepalives_idle"]) == (False, "30")


def test_an_ipv6_address_is_an_allowed_host_as_a_browser_sends_it(read, monkeypatch):
    monkeypatch.delenv("AKILI_ALLOWED_HOSTS")
    allowed = read("security", PUBLIC_URL="http://[::1]:8000")["ALLOWED_HOSTS"]
    assert validate_host(split_domain_port("[::1]:8000")[0], allowed)


def test_an_issuer_may_end_in_a_slash(read):
    given = {"OIDC_ISSUER": "https://id.example.com/o/akili/", "OIDC_CLIENT_ID": "a", "OIDC_CLIENT_SECRET": "b"}
    [app] = read("security", **given)["SOCIALACCOUNT_PROVIDERS"]["openid_connect"]["APPS"]
    assert app["settings"]["server_url"] == "https://id.example.com/o/akili"


@pytest.mark.parametrize("name", ["LAKE_PROPERTIES", "STARROCKS_CATALOG_PROPERTIES"])
def test_properties_may_be_json_of_any_type(read, name):
    assert read("serving", **{name: '{"a": true, "b": 5, "c": "d"}'})[name] == {"a": "true", "b": "5", "c": "d"}
