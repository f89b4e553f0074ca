"""The realtime store: one JSON value for each row, in Redis.

A table has two slots of keys. A load fills the idle one, and one atomic write then switches readers to it.
"""

import itertools
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from uuid import uuid4

import redis

from engine import masking, wire
from engine.days import row_day_sql
from engine.duck import identifier, literal
from engine.stores.errors import InvalidRead, NotLoaded, PolicyRefused, StoreDown, StoreError
from engine.stores.protocol import PublishedSnapshot, ReadResult, SnapshotFeed, StoreState, StoreTarget
from engine.stores.realtime.manifest import RealtimeConfig
from engine.stores.realtime.records import visible_record

_SLOTS = ("a", "b")
_BATCH_ROWS = 2_000  # a few milliseconds of the server's time, after which others get their turn
_OVERHEAD_PER_KEY = 120  # Redis's own, beyond the key and the value
_MAX_CANDIDATE_KEYS = 32
_MAX_KEY_LENGTH = 2_000
_MILLISECOND = timedelta(milliseconds=1)
_SWITCH_SLOT_SCRIPT = """
    if redis.call('GET', KEYS[1]) ~= ARGV[1] then return false end
    redis.call('DEL', KEYS[1])
    return redis.call('SET', KEYS[2], ARGV[2])
"""


class Realtime:
    def __init__(self, url: str, target: StoreTarget, config: RealtimeConfig, *, max_bytes: int) -> None:
        metadata = target.definition.product.metadata
        self.prefix = f"{target.tenant_id}:{metadata.domain}.{metadata.name}:v{metadata.major}"
        self._redis, self._target, self._config, self._max_bytes = _client(url), target, config, max_bytes
        self._state_key, self._loading_key = f"{self.prefix}:state", f"{self.prefix}:loading"

    def project(self, feed: SnapshotFeed) -> None:
        with _as_store_errors():
            held = self._read_state()
            live = held.notes["slot"] if held else None
            if not (held and held.shape == self._shape and not feed.rebuild and feed.has_same_rows(held.published)):
                idle = "b" if live == "a" else "a"
                self._redis.set(self._loading_key, token := uuid4().hex)
                # Clearing a slot scans the whole server, so one that is known to be empty has a marker.
                if not self._redis.delete(f"{self.prefix}:empty:{idle}"):
                    self._clear(idle)
                self._load(feed, idle)
                self._switch_slot(StoreState(feed.current, self._shape, {"slot": idle}), token)
                live = idle
            replaced = "b" if live == "a" else "a"
            if not self._redis.exists(marker := f"{self.prefix}:empty:{replaced}"):
                self._clear(replaced)
                self._redis.set(marker, 1)

    def is_up_to_date(self, published: PublishedSnapshot) -> bool:
        with _as_store_errors():
            held = self._read_state()
        return held is not None and held.matches(published, self._shape)

    def drop(self) -> None:
        with _as_store_errors():
            self._redis.delete(self._state_key, self._loading_key)
            self._clear("*")

    def read(self, key: str) -> ReadResult:
        """The row of a key. A `:` or `%` in a value needs escaping only where two rows could be meant."""
        if len(key) > _MAX_KEY_LENGTH:
            raise InvalidRead(f"A key has at most {_MAX_KEY_LENGTH} characters.", field="key")
        self._require_policy_fits()
        candidates = list(
            dict.fromkeys([key, *itertools.islice(_candidate_keys(key, self._config.key_parts), _MAX_CANDIDATE_KEYS)])
        )
        stored = [f"{self.prefix}:{slot}:{candidate}" for slot in _SLOTS for candidate in candidates]
        with _as_store_errors():
            state, *values = self._redis.mget([self._state_key, *stored])  # one command sees one moment
        if state is None:
            raise NotLoaded("The store has not been loaded yet.")
        held = StoreState.from_json(state)
        live = values[_SLOTS.index(held.notes["slot"]) * len(candidates) :]
        found = {
            candidate: record
            for candidate, value in zip(candidates, live, strict=False)
            if value and (record := visible_record(json.loads(value), self._target.policy, self._target.output))
        }
        if key in found:
            found = {key: found[key]}
        if len(found) > 1:
            raise InvalidRead(f"That key could mean {' or '.join(found)}.", field="key")
        return ReadResult(list(found.values()), len(found), held.published)

    def example_key(self) -> str | None:
        """Some key that is there, if a short look finds one."""
        policy = self._target.policy
        if policy.row_filters or policy.masks.keys() & self._config.key_columns:
            return None
        with _as_store_errors():
            if held := self._read_state():
                start = f"{self.prefix}:{held.notes['slot']}:"
                _, keys = self._redis.scan(match=f"{start}*", count=10 * _BATCH_ROWS)
                return min((key.decode().removeprefix(start) for key in keys if isinstance(key, bytes)), default=None)
        return None

    @property
    def _shape(self) -> str:
        return self._target.shape(self._config)

    def _require_policy_fits(self) -> None:
        """Refuses before it looks, so that the answer says nothing of any key."""
        policy = self._target.policy
        if masked := [name for name in self._config.key_columns if name in policy.masks]:
            raise PolicyRefused(f"Its keys hold {', '.join(masked)}, which is masked for you.")
        if absent := masking.filter_columns(policy) - {*self._config.include_columns}:
            raise PolicyRefused(f"It does not keep {', '.join(sorted(absent))}, which your row filter needs.")

    def _read_state(self) -> StoreState | None:
        state = self._redis.get(self._state_key)
        return StoreState.from_json(state) if state else None

    def _switch_slot(self, held: StoreState, token: str) -> None:
        """The token is gone if Redis has restarted empty, and changed if another worker has begun a load."""
        if not self._redis.eval(_SWITCH_SLOT_SCRIPT, 2, self._loading_key, self._state_key, token, held.as_json()):
            raise StoreDown("Redis lost the rows while they were being loaded.")

    def _load(self, feed: SnapshotFeed, slot: str) -> None:
        duck = feed.work.connection
        fields = map(self._target.schema.field, self._config.include_columns)
        duck.execute(
            f"CREATE OR REPLACE TABLE entries AS SELECT {self._key_sql(slot)} AS key,"
            f" {wire.record_sql(fields)} AS value, __life AS life FROM ({self._unexpired_rows(feed)})"
        )
        self._check(feed)
        command = (
            "concat(e'*5\\r\\n$3\\r\\nSET', "
            + ", ".join(
                f"e'\\r\\n$', strlen({part}), e'\\r\\n', {part}" for part in ("key", "value", "'PX'", "life::VARCHAR")
            )
            + ", e'\\r\\n')"
        )
        pool = self._redis.connection_pool
        connection, unanswered = pool.get_connection(), 0
        try:
            for batch in duck.sql(f"SELECT {command} FROM entries").to_arrow_reader(_BATCH_ROWS):
                connection.send_packed_command([wire.concatenated_bytes(batch.column(0))], check_health=False)
                for _ in range(unanswered):
                    connection.read_response()
                unanswered = batch.num_rows
            for _ in range(unanswered):
                connection.read_response()
        except BaseException:
            connection.disconnect()
            raise
        finally:
            pool.release(connection)

    def _unexpired_rows(self, feed: SnapshotFeed) -> str:
        """The rows whose keys have not expired, each with its remaining milliseconds."""
        target, now = self._target, datetime.now(UTC)
        rows = target.latest_per_key(feed.select(feed.current))
        renewed = feed.renewed(now - self._config.ttl) if feed.renewed else {None: feed.current.at or now}
        lives = {day: (at + self._config.ttl - now) // _MILLISECOND for day, at in renewed.items()}
        life = str(lives.pop(None, 0))
        if lives and target.output.partition_field:
            by_day = ", ".join(f"DATE '{each}': {left}" for each, left in lives.items())
            life = f"greatest({life}, MAP {{{by_day}}}[{row_day_sql(target.definition)}])"
        return f"FROM (SELECT *, {life}::BIGINT AS __life FROM ({rows})) WHERE __life > 0"

    def _key_sql(self, slot: str) -> str:
        pieces = [literal(f"{self.prefix}:{slot}:")]
        for position, part in enumerate(self._config.key_parts):
            if position % 2:
                text = wire.text_sql(identifier(part), self._target.schema.field(part).type)
                pieces.append(f"replace(replace({text}, '%', '%25'), ':', '%3A')")
            else:
                pieces.append(literal(part))
        return " || ".join(pieces)

    def _check(self, feed: SnapshotFeed) -> None:
        [(rows, named, distinct, size)] = feed.work.connection.execute(
            "SELECT count(*), count(key), count(DISTINCT key),"
            " coalesce(sum(strlen(key) + strlen(value)), 0) FROM entries"
        ).fetchall()
        if named < rows:
            raise StoreError(f"{rows - named:,} of the rows have a null in a column of the key template.")
        if distinct < rows:
            raise StoreError(
                f"The key template makes {distinct:,} keys for {rows:,} rows. "
                "Give it enough columns to tell the rows apart."
            )
        memory = self._redis.info("memory")
        limit = min(self._max_bytes, int(memory["maxmemory"] * 0.8) or self._max_bytes)
        needed = size + rows * _OVERHEAD_PER_KEY
        if rows and memory["used_memory"] + needed > limit:
            raise StoreError(
                f"The rows need about {needed / 2**20:,.0f} MB, which would take Redis past its limit of "
                f"{limit / 2**20:,.0f} MB. List fewer include_columns, or raise AKILI_REALTIME_MAX_MB."
            )

    def _clear(self, slot: str) -> None:
        cursor = None
        while cursor != 0:
            cursor, keys = self._redis.scan(cursor or 0, match=f"{self.prefix}:{slot}:*", count=5 * _BATCH_ROWS)
            if keys:
                self._redis.unlink(*keys)


def _candidate_keys(key: str, parts: Sequence[str]) -> Iterator[str]:
    """Every stored key that `key` could mean, one for each way of splitting it by the template."""
    text, *rest = parts
    # Without the second test, a key that cannot match would be cut in every possible way before that is known.
    if not key.startswith(text) or not _could_match(key, parts):
        return
    key = key.removeprefix(text)
    if not rest:
        if not key:
            yield text
    elif ":" not in key and "%" not in key:
        yield text + key
    else:
        for end in range(len(key) + 1):
            value = key[:end].replace("%", "%25").replace(":", "%3A")
            yield from (text + value + tail for tail in _candidate_keys(key[end:], rest[1:]))


def _could_match(key: str, parts: Sequence[str]) -> bool:
    position = 0
    for text in parts[:-1:2]:
        if (position := key.find(text, position)) < 0:
            return False
        position += len(text)
    return key[position:].endswith(parts[-1])


@cache
def _client(url: str) -> redis.Redis:
    return redis.Redis.from_url(url, socket_connect_timeout=5, socket_timeout=30, retry=None)


@contextmanager
def _as_store_errors() -> Iterator[None]:
    try:
        yield
    except (redis.ConnectionError, redis.TimeoutError) as error:
        raise StoreDown(f"Redis does not answer: {error}") from None
    except redis.RedisError as error:
        raise StoreError(f"Redis refused: {error}") from None
