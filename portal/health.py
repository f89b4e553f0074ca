"""GET /health: whether the database, Redis and a worker answer."""

from collections.abc import Callable

import redis
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError, connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe
from kombu.exceptions import OperationalError

from portal.celery import app

TIMEOUT_SECONDS = 2


def _ping_database() -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return True


def _ping_redis() -> bool:
    with redis.Redis.from_url(settings.REDIS_URL, socket_timeout=TIMEOUT_SECONDS, retry=None) as client:
        return bool(client.ping())


def _ping_worker() -> bool:
    """A worker that is still starting misses a ping, so the first few are given up quickly."""
    return any(app.control.ping(timeout=seconds, limit=1) for seconds in (0.25, 0.25, 0.25, 0.25, TIMEOUT_SECONDS))


def _is_up(part: Callable[[], bool]) -> bool:
    try:
        return part()
    except (DatabaseError, redis.RedisError, OperationalError):
        return False


@login_not_required
@require_safe
def health(request: HttpRequest) -> JsonResponse:
    parts = {"database": _is_up(_ping_database), "redis": _is_up(_ping_redis)}
    parts["worker"] = parts["redis"] and _is_up(_ping_worker)
    healthy = all(parts.values())
    return JsonResponse({"status": "ok" if healthy else "down", **parts}, status=200 if healthy else 503)
