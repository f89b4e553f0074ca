from smtplib import SMTPDataError, SMTPRecipientsRefused

from django.conf import settings
from django.core.mail import EmailMessage
from django.utils.text import Truncator

from portal.notifications.channels.transport import NotSent, link_to
from portal.notifications.models import Alert

NO_SERVER = "This portal has no mail server. An operator can set one with AKILI_EMAIL_URL."

_PERMANENT = 500  # SMTP's codes from here on
_SIGN_IN_FIRST = 530  # which may answer any step
_POLICY = b"5.7."  # how servers such as Postfix refuse a sender or a missing login, once they know the recipient


def send(address: str, alert: Alert) -> None:
    """To one address, since Django says nothing when a server takes some recipients and puts others off."""
    if not settings.SENDS_MAIL:
        raise NotSent(NO_SERVER)
    subject = Truncator(" ".join(alert.title.split())).chars(200)
    body = "\n\n".join(filter(None, [alert.title, alert.text, link_to(alert)]))
    headers = {
        "Auto-Submitted": "auto-generated",  # keeps out-of-office replies away
        "Message-ID": f"<{alert.uuid.hex}@{settings.PUBLIC_HOST}>",  # the same on a retry
    }
    try:
        EmailMessage(f"[Akili] {subject}", body, to=[address], headers=headers).send()
    except SMTPRecipientsRefused as error:
        [(code, reply)] = error.recipients.values()
        for_good = _is_final(code) and not reply.startswith(_POLICY)
        raise NotSent(f"The mail server answered {code} for this address.", for_good=for_good) from None
    except OSError as error:
        for_good = isinstance(error, SMTPDataError) and _is_final(error.smtp_code)
        raise NotSent(f"The mail server did not take it: {error}", for_good=for_good) from None


def _is_final(code: int) -> bool:
    """A refused login or sender is permanent too, but an operator can mend it while the mail waits."""
    return code >= _PERMANENT and code != _SIGN_IN_FIRST
