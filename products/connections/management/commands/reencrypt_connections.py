from django.core.management import BaseCommand
from django.db import transaction

from products.connections.models import Connection
from tenants.scoping import across_tenants


class Command(BaseCommand):
    help = "Encrypt every connection's secrets with the first of AKILI_ENCRYPTION_KEYS, so that the others can go."

    @transaction.atomic
    def handle(self, *args: object, **options: object) -> str:
        with across_tenants():
            connections = list(Connection.objects.exclude(sealed_secrets="").select_for_update())
            for connection in connections:
                connection.seal(connection.unseal())
            Connection.objects.bulk_update(connections, ["sealed_secrets"])
        return f"Encrypted the secrets of {len(connections)} connections again."
