"""A real `akili up`, set up by its variables alone, with the servers that it reports to."""

import json
import ssl
from urllib.parse import quote

import pytest
import redis
import trustme
from aiosmtpd.smtp import AuthResult

from portal.local.ports import free_port
from portal.local.redis import redis_server, redis_url
from tests.support.mail import smtp_server
from tests.support.products import check, product, write_folder
from tests.support.servers import running
from tests.support.stack import LocalStack
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

USER, PASSWORD = "akili@example.com", "p@ss: w/rd#+%41"


# aiosmtpd does not count TLS from the first byte as TLS, and its own login code sets a field that it has deprecated.
@pytest.mark.filterwarnings("ignore:Requiring AUTH while not requiring TLS", "ignore:Session.login_data")
@pytest.mark.parametrize("scheme", ["smtp+tls", "smtp+ssl"])
def test_mail_goes_out_encrypted_with_its_login_and_only_to_a_server_that_is_trusted(scheme, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.cert_pem.write_to_path(trusted := tmp_path / "authority.pem")
    authority.issue_cert("127.0.0.1").configure_cert(context)
    messages, logins, accepted = [], [], {(USER, PASSWORD)}

    def authenticator(server, session, envelope, mechanism, login):
        logins.append((login.login.decode(), login.password.decode()))
        return AuthResult(success=logins[-1] in accepted, handled=False)

    tls = {"tls_context": context, "require_starttls": True}
    if scheme == "smtp+ssl":
        tls = {"ssl_context": context, "auth_require_tls": False}
    with smtp_server(messages, authenticator=authenticator, auth_required=True, **tls) as port:
        url = f"{scheme}://{quote(USER, safe='')}:{quote(PASSWORD, safe='')}@127.0.0.1:{port}"
        with LocalStack(tmp_path / "home", AKILI_EMAIL_URL=url, SSL_CERT_FILE=trusted) as stack:
            assert stack.akili("member", "add", "first@example.com").code == 0
            assert [message["To"] for message in messages] == ["first@example.com"]

            accepted.clear()
            refused = stack.akili("member", "add", "second@example.com")
            assert "mail" in refused.err

            logins.clear()
            trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
            untrusted = stack.akili("member", "add", "third@example.com")
            assert "mail" in untrusted.err
            assert (len(messages), logins) == (1, [])
            assert PASSWORD not in refused.err + untrusted.err + stack.log


def test_a_runs_events_reach_a_bus_that_was_down_when_they_happened(tmp_path):
    login = {"port": free_port(), "password": "hush"}
    folder = write_folder(tmp_path / "orders", product(checks=[check("range", column="amount", max=100)]))
    (rows := tmp_path / "rows.csv").write_text("id,amount\n1,500\n")
    with LocalStack(tmp_path / "home", AKILI_EVENT_STREAM_URL=redis_url(**login)) as stack:
        assert stack.akili("deploy", folder).code == 0
        assert "amount" in stack.akili("upload", "orders", "rows", rows, "--wait").out
        recorded = {event["event_id"]: event for event in stack.client().each("/events")}

        with running(redis_server(tmp_path / "bus", **login)), redis.from_url(redis_url(**login)) as bus:

            def streamed():
                entries = [entry for key in bus.keys("akili:*:events") for _, entry in bus.xrange(key)]
                return {event["event_id"]: event for event in (json.loads(each[b"event"]) for each in entries)}

            wait_until(lambda: set(recorded) <= set(streamed()), timeout=240)
            [failed] = [event for event in streamed().values() if event["event_type"] == "quality.check.failed"]
            assert failed["payload"] == recorded[failed["event_id"]]["payload"]
            assert failed["payload"]["product"] == "orders"
