"""An HTTP API that answers in JSON."""

import math
import time
from collections.abc import Callable, Generator, Mapping
from itertools import count
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urljoin

import pyarrow as pa
import urllib3
from pydantic import AliasChoices, BeforeValidator, Field, SecretStr, model_validator
from urllib3.util import parse_url

from engine.manifests import ApiPollConfig, ApiPollInput, ConnectorInput
from engine.sources.addresses import Guard, unreachable
from engine.sources.connectors.answers import Answer, as_texts
from engine.sources.connectors.base import Connector, Line, Objection, WebAddress
from engine.sources.connectors.paging import pages
from engine.sources.errors import InputRejected, InputUnavailable
from engine.sources.loads import Fetch, Load
from engine.sources.values.streams import CHUNK_BYTES, Stream

_LARGEST_ANSWER = 64 * 2**20
_TRIES, _REDIRECTS = 4, 5
_LONGEST_WAIT_SECONDS = 15 * 60
_NEEDS = {"bearer": "token", "basic": "username", "api_key": "api_key"}
_OURS = ("host", "content-length", "transfer-encoding", "authorization")


class Http(Connector):
    label = "HTTP API"
    strategies = ("api_poll",)
    address_fields = ("base_url", "auth_type", "api_key_header")
    browsable = False

    base_url: WebAddress = Field(title="Base URL", description="Products may call only addresses under this one.")
    auth_type: Annotated[
        Literal["none", "bearer", "basic", "api_key"], BeforeValidator(lambda given: given or "none")
    ] = Field("none", title="Authentication")
    token: SecretStr = Field(
        SecretStr(""), title="Token", description="For bearer.", validation_alias=AliasChoices("token", "bearer_token")
    )
    username: Line = Field("", title="Username", description="For basic.")
    password: SecretStr = Field(SecretStr(""), title="Password", description="For basic.")
    api_key: SecretStr = Field(SecretStr(""), title="API key", description="For api_key.")
    api_key_header: str = Field("X-API-Key", title="API key header", pattern=r"^[A-Za-z0-9_-]+$")
    timeout_seconds: float = Field(30, title="Timeout in seconds", gt=0, le=600)
    rate_limit_rps: float | None = Field(
        None, title="Requests a second", gt=0, description="The most that all its runs send together."
    )

    @model_validator(mode="after")
    def _has_its_secret(self) -> Self:
        needed = _NEEDS.get(self.auth_type)
        if needed and not (self.username if needed == "username" else needed in self.secrets):
            raise ValueError(f"With auth_type {self.auth_type}, give the {needed}.")
        if not all(
            secret.isascii() and secret.isprintable() for name, secret in self.secrets.items() if name != "password"
        ):
            raise ValueError("A token or an API key is one line of ASCII.")
        return self

    def objections(self, input: ConnectorInput) -> list[Objection]:
        assert isinstance(input, ApiPollInput)
        config = input.ingestion_config
        found = [
            Objection("headers", f"The header {name} is the connection's to set.", "Remove it.")
            for name in config.headers
            if name.lower() in _OURS
        ]
        if not self.covers(self._first_url(config)):
            found.append(Objection("url", f"The url is not under {self.base_url}.", "Write a path below that address."))
        return found

    def covers(self, url: str) -> bool:
        try:
            # Parsed by the library that will send it, so that the two cannot read it differently.
            base, target = parse_url(self.base_url), parse_url(url)
        except ValueError:
            return False
        usual = {"http": 80, "https": 443}
        origins = {
            (each.scheme, each.auth, each.host, each.port or usual.get(each.scheme or "")) for each in (base, target)
        }
        steps = unquote(unquote(target.path or "")).replace("\\", "/").split("/")
        below = f"{target.path or ''}/".startswith(f"{(base.path or '').rstrip('/')}/")
        return len(origins) == 1 and below and not any(step.partition(";")[0] == ".." for step in steps)

    def test(self, guard: Guard) -> str:
        with guard.http(timeout=self.timeout_seconds) as client:
            status = _Caller(self, client).send("GET", self.base_url, {}, None).status
        if status in (401, 403) or status >= 500:
            raise _failure(status)
        return f"The server answered {status}."

    def sample(self, fetch: Fetch, guard: Guard, limit: int) -> pa.Table:
        stream = Stream(fetch, None)
        self._poll(fetch, guard, stream, enough=limit)
        rows = stream.rows()
        return rows.read_all()[:limit] if rows else pa.table({})

    def loads(self, fetch: Fetch, guard: Guard) -> Generator[Load]:
        stored, merges = fetch.stored(), bool(fetch.input.key)
        stream = Stream(fetch, stored if merges else None)
        position = {"read_at": fetch.now.isoformat(), "pages": self._poll(fetch, guard, stream)}
        if merges and stored and not stream.count:
            yield Load("merge", None, position)
        else:
            rows = stream.rows(if_empty=(stored.schema if stored else fetch.hints).names)
            yield Load("merge" if merges and stream.count else "replace", rows, position)

    def _poll(self, fetch: Fetch, guard: Guard, stream: Stream, enough: float = math.inf) -> int:
        """Returns how many pages were read."""
        assert isinstance(fetch.input, ApiPollInput)
        config = fetch.input.ingestion_config
        held: list[bytes] = []
        size = read = 0

        def report() -> None:
            fetch.progress(stream.count + len(held))

        with guard.http(timeout=self.timeout_seconds) as client:
            caller = _Caller(self, client, report, fetch.take_turn)
            for records in pages(config, self._first_url(config), lambda url: caller.get_page(config, url)):
                held += records
                size, read = size + sum(map(len, records)), read + 1
                if size > CHUNK_BYTES:
                    stream.add(as_texts(held, stream.bulk))
                    held, size = [], 0
                report()
                if stream.count + len(held) >= enough:
                    break
        stream.add(as_texts(held, stream.bulk))
        return read

    def _first_url(self, config: ApiPollConfig) -> str:
        absolute = "://" in config.url.partition("?")[0]
        return config.url if absolute else f"{self.base_url.rstrip('/')}/{config.url.lstrip('/')}"

    def auth_headers(self) -> dict[str, str]:
        match self.auth_type:
            case "bearer":
                return {"Authorization": f"Bearer {self.token.get_secret_value()}"}
            case "basic":
                login = f"{self.username}:{self.password.get_secret_value()}"
                return urllib3.make_headers(basic_auth=login, basic_auth_encoding="utf-8")
            case "api_key":
                return {self.api_key_header: self.api_key.get_secret_value()}
        return {}


class _Caller:
    def __init__(
        self,
        connection: Http,
        client: urllib3.PoolManager,
        still_wanted: Callable[[], None] = lambda: None,
        take_turn: Callable[[float], float] = lambda interval: 0,
    ) -> None:
        self._connection, self._client = connection, client
        self._still_wanted, self._take_turn = still_wanted, take_turn
        self._not_before = 0.0

    def get_page(self, config: ApiPollConfig, url: str) -> Answer | None:
        """None if there is no such page."""
        method, body, tries, redirects = str(config.method), config.body, count(1), count(1)
        while True:
            answer = self.send(method, url, config.headers, body)
            if answer.status in (301, 302, 303, 307, 308) and next(redirects) <= _REDIRECTS:
                url = urljoin(url, answer.headers.get("Location", ""))
                method, body = ("GET", None) if answer.status == 303 else (method, body)
            elif answer.status in (429, 500, 502, 503, 504) and (tried := next(tries)) < _TRIES:
                self._not_before = time.monotonic() + _asked_wait(answer, 0.25 * 2**tried)
            elif 200 <= answer.status < 300:
                return answer
            elif answer.status == 404:
                return None
            else:
                raise _failure(answer.status)

    def send(self, method: str, url: str, headers: Mapping[str, str], body: str | None) -> Answer:
        if not self._connection.covers(url):
            message = "The API pointed to an address that is not under the connection's base_url."
            raise InputRejected(message, summary=message)
        self._wait_until(self._not_before)
        if rate := self._connection.rate_limit_rps:
            self._wait_until(self._take_turn(1 / rate) + time.monotonic())
        sent = urllib3.HTTPHeaderDict({"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "akili"})
        sent.update({"Content-Type": "application/json"} if body else {})
        sent.update({**headers, **self._connection.auth_headers()})
        try:
            with self._client.request(
                method, url, headers=sent, body=body and body.encode(), redirect=False, preload_content=False
            ) as response:
                content = response.read(_LARGEST_ANSWER + 1)
                response.read(1)  # a body that was cut short fails only on the read after it
        except urllib3.exceptions.HTTPError as error:
            raise unreachable("The API", error) from None
        if len(content) > _LARGEST_ANSWER:
            raise InputRejected(f"An answer is larger than {_LARGEST_ANSWER >> 20} MB.", fix="Ask for smaller pages.")
        return Answer(url, response.status, response.headers, content)

    def _wait_until(self, moment: float) -> None:
        while (wait := moment - time.monotonic()) > 0:
            time.sleep(min(wait, 1))
            self._still_wanted()


def _asked_wait(answer: Answer, otherwise: float) -> float:
    try:
        wait = urllib3.Retry().parse_retry_after(answer.headers["Retry-After"])
    except (KeyError, urllib3.exceptions.InvalidHeader):
        return otherwise
    if wait > _LONGEST_WAIT_SECONDS:
        raise InputUnavailable(f"The API asks for a wait of {wait / 60:.0f} minutes.")
    return wait


def _failure(status: int) -> InputUnavailable | InputRejected:
    """Without the answer's body, which may repeat the secret that it was sent."""
    message = f"The API answered {status}."
    if status in (401, 403):
        return InputUnavailable(message, fix="Check the connection's secret.", summary=message)
    return (InputUnavailable if status in (408, 429) or status >= 500 else InputRejected)(message, summary=message)
