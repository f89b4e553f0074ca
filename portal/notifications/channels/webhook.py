"""Webhooks, signed as Standard Webhooks describes."""

import base64
import json
import secrets

from django.utils import timezone
from standardwebhooks.webhooks import Webhook

from portal.notifications.channels.transport import link_to, post_json
from portal.notifications.models import Alert, Channel


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def send(channel: Channel, alert: Alert) -> None:
    sealed, now = channel.unseal(), timezone.now()
    body = json.dumps({**alert.event, "alert": {"title": alert.title, "text": alert.text, "url": link_to(alert)}})
    message_id = f"msg_{alert.uuid.hex}"  # the same on a retry, so that a receiver can tell
    headers = {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(sealed["secret"]).sign(message_id, now, body),
    }
    post_json(sealed["url"], body, headers)
