from django.core.management import BaseCommand
from django.db import transaction

from portal.notifications.models import Channel
from tenants.scoping import across_tenants


class Command(BaseCommand):
    help = "Encrypt every channel's URL and secret with the first of AKILI_ENCRYPTION_KEYS, so that the others can go."

    @transaction.atomic
    def handle(self, *args: object, **options: object) -> str:
        with across_tenants():
            channels = list(Channel.objects.exclude(sealed_secrets="").select_for_update())
            for channel in channels:
                channel.seal(channel.unseal())
            Channel.objects.bulk_update(channels, ["sealed_secrets"])
        return f"Encrypted the secrets of {len(channels)} channels again."
