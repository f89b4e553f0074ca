"""An HTTP API that answers in JSON."""

import math
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urljoin

import pyarrow as pa
import urllib3
from pydantic import AliasChoices, Field, SecretStr, model_validator
from urllib3.util import parse_url

from engine.addresses import AddressGuard
from engine.manifests import ApiPollConfig, ApiPollInput, ConnectorInput
from engine.sources.connectors.api_cursors import ApiCursor
from engine.sources.connectors.base import Connector, Incompatibility, Line, WebAddress, matching
from engine.sources.connectors.oauth import AccessTokens
from engine.sources.connectors.paging import pages, with_parameters
from engine.sources.connectors.responses import Request, Response, to_text_columns
from engine.sources.errors import InputRejected, InputUnavailable, SourceError
from engine.sources.loads import FetchRequest, Load, Position
from engine.sources.unreachable import unreachable
from engine.sources.values.record_buffer import CHUNK_BYTES, RecordBuffer

_MAX_RESPONSE_BYTES = 64 * 2**20
_TRIES, _REDIRECTS = 4, 5
_MAX_WAIT_SECONDS = 15 * 60
# The fields that each auth_type sends: those that it needs, and the rest.
_CREDENTIALS = {
    "bearer": (("token",), ()),
    "basic": (("username",), ("password",)),
    "api_key": (("api_key",), ("api_key_header",)),
    "oauth2": (("token_url", "client_id", "client_secret"), ("scope", "audience", "client_auth")),
}
_RESERVED_HEADERS = ("host", "content-length", "transfer-encoding", "authorization")
_HeaderName = Annotated[str, matching(r"[A-Za-z0-9_-]+", "Write a header's name alone, such as X-API-Key.")]


class Http(Connector):
    label = "HTTP API"
    summary = "The pages of a JSON API."
    icon = "globe"
    test_steps = ("name", "connect", "sign_in", "rights")
    strategies = ("api_poll",)
    ingestion_keys = tuple(ApiPollConfig.model_fields)
    address_fields = ("base_url", "auth_type", "api_key_header", "token_url")

    base_url: WebAddress = Field(title="Base URL", description="Products may call only addresses under this one.")
    health_path: Line = Field(
        "", title="Health path", description="What Test asks for, below the base URL, if that alone answers nothing."
    )
    auth_type: Literal["none", "bearer", "basic", "api_key", "oauth2"] = Field("none", title="Authentication")
    token: SecretStr = Field(
        SecretStr(""), title="Token", description="For bearer.", validation_alias=AliasChoices("token", "bearer_token")
    )
    username: Line = Field("", title="Username", description="For basic.")
    password: SecretStr = Field(SecretStr(""), title="Password", description="For basic.")
    api_key: SecretStr = Field(SecretStr(""), title="API key", description="For api_key.")
    api_key_header: _HeaderName = Field("X-API-Key", title="API key header")
    token_url: WebAddress | None = Field(None, title="Token URL", description="For oauth2, with client credentials.")
    client_id: Line = Field("", title="Client ID", description="For oauth2.")
    client_secret: SecretStr = Field(SecretStr(""), title="Client secret", description="For oauth2.")
    scope: Line = Field("", title="Scope", description="For oauth2, with spaces between several.")
    audience: Line = Field("", title="Audience", description="For oauth2, if the token's server asks for one.")
    client_auth: Literal["basic", "body"] = Field(
        "basic", title="Client authentication", description="For oauth2: how the client's ID and secret are sent."
    )
    timeout_seconds: float = Field(30, title="Timeout in seconds", gt=0, le=600)
    rate_limit_rps: float | None = Field(
        None, title="Requests a second", gt=0, description="The most that all its runs send together."
    )

    @model_validator(mode="after")
    def _has_its_secret(self) -> Self:
        needed, _ = _CREDENTIALS.get(self.auth_type, ((), ()))
        if missing := [name for name in needed if not getattr(self, name)]:
            raise ValueError(f"With auth_type {self.auth_type}, give the {missing[0]}.")
        sent_as_is = self.token.get_secret_value() + self.api_key.get_secret_value()
        if not (sent_as_is.isascii() and sent_as_is.isprintable()):
            raise ValueError("A token or an API key is one line of ASCII.")
        if not self.covers(self._url_of(self.health_path)):
            raise ValueError("The health_path must be under the base_url.")
        return self

    @property
    def unused(self) -> dict[str, str]:
        others = (kind for kind in _CREDENTIALS if kind != self.auth_type)
        return {name: f"auth_type {kind}" for kind in others for name in chain(*_CREDENTIALS[kind])}

    def incompatibilities(self, input: ConnectorInput) -> list[Incompatibility]:
        assert isinstance(input, ApiPollInput)
        config = input.ingestion_config
        found = [
            Incompatibility("headers", f"The header {name} is the connection's to set.", "Remove it.")
            for name in config.headers
            if name.lower() in _RESERVED_HEADERS
        ]
        if not self.covers(self._url_of(config.url)):
            found.append(
                Incompatibility("url", f"The url is not under {self.base_url}.", "Write a path below that address.")
            )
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

    def test(self, guard: AddressGuard) -> str:
        url = self._url_of(self.health_path) if self.health_path else self.base_url
        try:
            with self._calling(guard) as caller:
                response = caller.follow("GET", url, {}, None)
            # A 405 is from an address that exists, and takes only POST.
            if not (200 <= response.status < 300 or response.status == 405 or _is_throttled(response)):
                raise _failure(response.status)
        except InputRejected as error:
            fix = "Check base_url, or set health_path to a path below it that the API answers."
            raise InputUnavailable(error.message, fix=fix) from None
        return f"The API answered {response.status}."

    def sample(self, fetch: FetchRequest, guard: AddressGuard, limit: int) -> pa.Table:
        buffer = RecordBuffer(fetch, None)
        self._poll(replace(fetch, position=None), guard, buffer, enough=limit)
        return buffer.first_rows(limit)

    def loads(self, fetch: FetchRequest, guard: AddressGuard) -> Generator[Load]:
        stored, merges = fetch.stored(), bool(fetch.input.key)
        buffer = RecordBuffer(fetch, stored if merges else None)
        position = self._poll(fetch, guard, buffer)
        if merges and stored and not buffer.count:
            yield Load("merge", None, position)
        else:
            rows = buffer.rows(if_empty=(stored.schema if stored else fetch.hints).names)
            yield Load("merge" if merges and buffer.count else "replace", rows, position)

    def _poll(
        self, fetch: FetchRequest, guard: AddressGuard, buffer: RecordBuffer, enough: float = math.inf
    ) -> Position:
        assert isinstance(fetch.input, ApiPollInput)
        config = fetch.input.ingestion_config
        first, cursor = Request(self._url_of(config.url), config.body), None
        if config.incremental:
            cursor = ApiCursor(config, fetch.position)
            first = with_parameters(first, cursor.parameters(), config.incremental.send_in)
            config = config.model_copy(update={"body": first.body})
        held: list[bytes] = []
        size = read = 0

        def report() -> None:
            fetch.progress(buffer.count + len(held))

        def keep(records: list[bytes]) -> None:
            texts = to_text_columns(records, buffer.bulk)
            if cursor:
                cursor.see(texts)
            buffer.add(texts)

        with self._calling(guard) as caller:
            caller.check_cancelled, caller.reserve_request_slot = report, fetch.reserve_request_slot
            for records in pages(config, first.url, partial(caller.get_page, config)):
                held += records
                size, read = size + sum(map(len, records)), read + 1
                if size > CHUNK_BYTES:
                    keep(held)
                    held, size = [], 0
                report()
                if buffer.count + len(held) >= enough:
                    break
        keep(held)
        return {"read_at": fetch.now.isoformat(), "pages": read} | (cursor.position if cursor else {})

    @contextmanager
    def _calling(self, guard: AddressGuard) -> Iterator["_ApiClient"]:
        with guard.http(timeout=self.timeout_seconds) as client:
            tokens = None
            if self.auth_type == "oauth2" and self.token_url:
                secret, asked = self.client_secret.get_secret_value(), {"scope": self.scope, "audience": self.audience}
                tokens = AccessTokens(client, self.token_url, self.client_id, secret, self.client_auth == "body", asked)
            try:
                yield _ApiClient(self, client, tokens)
            except SourceError as error:  # the portal masks only the secrets that it keeps
                for token in tokens.issued if tokens else ():
                    error.message = error.message.replace(token, "[secret]")
                error.args = (error.message,)
                raise

    def _url_of(self, path: str) -> str:
        absolute = "://" in path.partition("?")[0]
        return path if absolute else f"{self.base_url.rstrip('/')}/{path.lstrip('/')}"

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


@dataclass
class _ApiClient:
    connection: Http
    client: urllib3.PoolManager
    tokens: AccessTokens | None
    check_cancelled: Callable[[], None] = lambda: None
    reserve_request_slot: Callable[[float], float] = lambda interval: 0
    not_before: float = 0

    def get_page(self, config: ApiPollConfig, request: Request) -> Response | None:
        """None if there is no such page."""
        for tried in range(1, _TRIES + 1):
            response = self.follow(config.method, request.url, config.headers, request.body)
            if tried == _TRIES or not (_is_throttled(response) or response.status in (408, 500, 502, 503, 504)):
                break
            self.not_before = time.monotonic() + _retry_after(response, 0.25 * 2**tried)
        if _is_throttled(response):
            message = f"The API answered {response.status}: it is asked too often."
            raise InputUnavailable.public(message, "Set or lower the connection's rate_limit_rps.")
        if response.status in (404, 416):
            return None
        if response.status == 202:
            raise InputUnavailable.public("The API answered 202: its rows are not ready yet.")
        if not 200 <= response.status < 300:
            raise _failure(response.status)
        return response

    def follow(self, method: str, url: str, headers: Mapping[str, str], body: str | None) -> Response:
        for _ in range(_REDIRECTS + 1):
            response = self._send(method, url, headers, body)
            if response.status == 401 and self.tokens:  # it may have been revoked, or have ended with no warning
                self.tokens.discard()
                response = self._send(method, url, headers, body)
            if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
                return response
            try:
                url = urljoin(url, response.headers["Location"])
            except ValueError:
                raise InputRejected("The API redirects to something that is not an address.") from None
            method, body = ("GET", None) if response.status == 303 else (method, body)
        raise InputRejected(f"The API redirects more than {_REDIRECTS} times in a row.")

    def _send(self, method: str, url: str, headers: Mapping[str, str], body: str | None) -> Response:
        if not self.connection.covers(url):
            raise InputRejected.public("The API pointed to an address that is not under the connection's base_url.")
        self._wait_until(self.not_before)
        if rate := self.connection.rate_limit_rps:
            self._wait_until(self.reserve_request_slot(1 / rate) + time.monotonic())
        sent = urllib3.HTTPHeaderDict({"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "akili"})
        sent.update({"Content-Type": "application/json"} if body else {})
        sent.update({**headers, **self.connection.auth_headers()})
        sent.update({"Authorization": f"Bearer {self.tokens.current()}"} if self.tokens else {})
        try:
            with self.client.request(
                method, url, headers=sent, body=body and body.encode(), redirect=False, preload_content=False
            ) as raw:
                content = raw.read(_MAX_RESPONSE_BYTES + 1)
                raw.read(1)  # a body that was cut short fails only on the read after it
        except urllib3.exceptions.HTTPError as error:
            raise unreachable("The API", error) from None
        if len(content) > _MAX_RESPONSE_BYTES:
            raise InputRejected(
                f"An answer is larger than {_MAX_RESPONSE_BYTES >> 20} MB.", fix="Ask for smaller pages."
            )
        return Response(url, raw.status, raw.headers, content)

    def _wait_until(self, moment: float) -> None:
        while (wait := moment - time.monotonic()) > 0:
            time.sleep(min(wait, 1))
            self.check_cancelled()


def _is_throttled(response: Response) -> bool:
    """Some APIs, such as GitHub's, say so with a 403."""
    return response.status == 429 or (response.status == 403 and "Retry-After" in response.headers)


def _retry_after(response: Response, otherwise: float) -> float:
    try:
        wait = urllib3.Retry().parse_retry_after(response.headers["Retry-After"])
    except (KeyError, ValueError, OverflowError, urllib3.exceptions.InvalidHeader):
        return otherwise
    if wait > _MAX_WAIT_SECONDS:
        raise InputUnavailable(f"The API asks for a wait of {wait / 60:.0f} minutes.")
    return wait


def _failure(status: int) -> InputUnavailable | InputRejected:
    """Without the answer's body, which may repeat the secret that it was sent."""
    message = f"The API answered {status}."
    if status in (401, 403):
        return InputUnavailable.public(message, "Check the connection's secret.").at(
            "sign_in" if status == 401 else "rights"
        )
    return (InputUnavailable if status == 408 or status >= 500 else InputRejected).public(message)
