"""Redis's own files, which keep a deleted key until they are written again."""

import time
from typing import Any

import redis
from redis.exceptions import NoPermissionError

from engine.stores.errors import StoreDown, StoreError

_PATIENCE_SECONDS = 120
_BUSY = ("rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled")


def rewrite_files(url: str) -> None:
    """Have the server write its log and its dump anew, if it keeps them. One that forbids this is left alone."""
    try:
        with redis.Redis.from_url(url, socket_connect_timeout=5, socket_timeout=30, retry=None) as server:
            if _once_idle(server).get("aof_enabled"):
                server.bgrewriteaof()
                _await_success(server, "aof_last_bgrewrite_status")
            if server.config_get("save").get("save"):
                server.bgsave(schedule=False)
                _await_success(server, "rdb_last_bgsave_status")
    except redis.ResponseError as error:
        if not (isinstance(error, NoPermissionError) or str(error).startswith("unknown")):
            raise StoreError(f"Redis did not write its files anew: {error}.") from None
    except redis.RedisError:
        raise StoreDown("Redis does not answer.") from None


def _await_success(server: redis.Redis, outcome: str) -> None:
    if _once_idle(server).get(outcome) != "ok":
        raise StoreError("Redis could not write its files anew. Its log says why.")


def _once_idle(server: redis.Redis) -> dict[str, Any]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        if not any(map((state := server.info("persistence")).get, _BUSY)):
            return state
        time.sleep(0.05)
    raise StoreError("Redis is still writing its files.")
