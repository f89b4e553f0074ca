from smtplib import SMTPDataError, SMTPRecipientsRefused
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMessage
from django.utils.text import Truncator

from portal.notifications.channels.transport import NotSent, link_to
from portal.notifications.models import Alert

NO_SERVER = "This portal has no mail server. An operator can set one with AKILI_EMAIL_URL."

_PERMANENT = 500  # SMTP's codes from here on


def send(address: str, alert: Alert) -> None:
    """To one address, since Django says nothing when a server takes some recipients and puts others off."""
    if not settings.SENDS_MAIL:
        raise NotSent(NO_SERVER)
    subject = Truncator(" ".join(alert.title.split())).chars(200)
    body = "\n\n".join(filter(None, [alert.title, alert.text, link_to(alert)]))
    headers = {
        "Auto-Submitted": "auto-generated",  # keeps out-of-office replies away
        "Message-ID": f"<{alert.uuid.hex}@{urlsplit(settings.PUBLIC_URL).hostname}>",  # the same on a retry
    }
    try:
        EmailMessage(f"[Akili] {subject}", body, to=[address], headers=headers).send()
    except SMTPRecipientsRefused as error:
        [(code, _)] = error.recipients.values()
        raise NotSent(f"The mail server answered {code} for this address.", for_good=code >= _PERMANENT) from None
    except OSError as error:
        # A refused login or sender is permanent too, but an operator can mend it while the mail waits.
        for_good = isinstance(error, SMTPDataError) and error.smtp_code >= _PERMANENT
        raise NotSent(f"The mail server did not take it: {error}", for_good=for_good) from None
