"""Takes secrets out of what another party's code has printed."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

MASK = "[secret]"
_SHORTEST = 4  # a shorter one would be told by where its masks fall
# Credentials that the code was given while it ran, such as an OAuth access token, are known only by their place.
_BY_PLACE = re.compile(
    r"""(?ix) ( \b(?:bearer|basic)\ (?=[\w.~+/=-]{12})
              | (?:token|secret|password|passwd|api[_-]?key|signature)["']?(?:=|["']:\ ?)["']? ) [^\s"'&,;]+"""
)
_IN_ADDRESS = re.compile(r"://[^:/@\s]*:([^@\s]+)@")


def redact(text: str, secrets: Iterable[str]) -> str:
    spellings = {each for secret in secrets for part in _parts(secret) for each in _spellings(part)}
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, MASK)
    return _BY_PLACE.sub(rf"\1{MASK}", text)


def _parts(secret: str) -> list[str]:
    """A key may be printed a line at a time, and an address's password alone."""
    parts = [secret, *secret.splitlines(), *map(unquote, _IN_ADDRESS.findall(secret))]
    return [part for part in parts if len(part) >= _SHORTEST]


def _spellings(secret: str) -> Iterator[str]:
    raw = secret.encode(errors="replace")
    yield from (secret, quote(raw), quote(raw, safe=""), quote_plus(raw))
    yield from (json.dumps(secret)[1:-1], repr(secret)[1:-1], repr(raw)[2:-1])
    for skipped in range(3):  # within longer base64, its groups of three bytes may start anywhere
        whole = raw[skipped:]
        if len(encoded := b64encode(whole[: len(whole) // 3 * 3]).decode()) >= 2 * _SHORTEST:
            yield encoded
