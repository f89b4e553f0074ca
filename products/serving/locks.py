from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection


@contextmanager
def alone(work: str) -> Iterator[bool]:
    """Whether no other worker is at this work. The hold needs no transaction, and ends if the worker dies."""

    def ask(function: str) -> bool:
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {function}(hashtextextended(%s, 0))", [work])
            return bool(cursor.fetchone()[0])

    held = ask("pg_try_advisory_lock")
    try:
        yield held
    finally:
        if held:
            ask("pg_advisory_unlock")
