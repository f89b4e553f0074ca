import email
import email.policy
from contextlib import contextmanager

import pytest
from aiosmtpd.controller import Controller

from portal.local.ports import free_port


@contextmanager
def smtp_server(messages, **options):
    """Yields the port of a real SMTP server that appends what it receives to `messages`."""

    class Keeper:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    server = Controller(Keeper(), hostname="127.0.0.1", port=free_port(), ready_timeout=60, **options)
    server.start()
    yield server.port
    server.stop()


@pytest.fixture
def mail(settings):
    """The messages that reach a real SMTP server, which the portal is set to use."""
    with smtp_server(messages := []) as port:
        settings.SENDS_MAIL, settings.EMAIL_BACKEND = True, "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", port
        yield messages
