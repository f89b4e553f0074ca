from django.db import connection

from tenants.scoping import current_tenant


def take_turn(topic: str) -> None:
    """Wait until no other transaction of this tenant holds the topic, and hold it until this one ends."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"{topic} {current_tenant().pk}"])
