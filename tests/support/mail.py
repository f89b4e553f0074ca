import email
import email.policy

import pytest
from aiosmtpd.controller import Controller

from portal.local.ports import free_port


@pytest.fixture
def mail(settings):
    """The messages that reach a real SMTP server, which the portal is set to use."""
    messages = []

    class Keeper:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    server = Controller(Keeper(), hostname="127.0.0.1", port=free_port(), ready_timeout=60)
    server.start()
    settings.SENDS_MAIL, settings.EMAIL_BACKEND = True, "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = server.hostname, server.port
    yield messages
    server.stop()
