from smtplib import SMTPRecipientsRefused

from django.conf import settings
from django.core.mail import EmailMessage
from django.utils.text import Truncator

from portal.notifications.channels.transport import NotSent, link_to
from portal.notifications.models import Alert, Channel

NO_SERVER = "This portal has no mail server. An operator can set one with AKILI_EMAIL_URL."


def send(channel: Channel, alert: Alert) -> None:
    if not settings.SENDS_MAIL:
        raise NotSent(NO_SERVER)
    subject = Truncator(" ".join(alert.title.split())).chars(200)
    body = "\n\n".join(filter(None, [alert.title, alert.text, link_to(alert)]))
    # Auto-Submitted keeps out-of-office replies away.
    mail = EmailMessage(f"[Akili] {subject}", body, to=channel.recipients, headers={"Auto-Submitted": "auto-generated"})
    try:
        mail.send()
    except SMTPRecipientsRefused as error:
        for_good = all(code >= 500 for code, _ in error.recipients.values())
        raise NotSent("The mail server refused every recipient.", for_good=for_good) from None
    except OSError as error:
        raise NotSent(f"The mail server did not take it: {error}") from None
