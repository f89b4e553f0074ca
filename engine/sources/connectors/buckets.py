"""The two calls of S3's API that reading needs, sent by the guarded client. S3's own clients cannot be guarded."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote_plus, urlencode
from xml.etree import ElementTree

import urllib3

from engine.sources.connectors.drops import ListedFile
from engine.sources.errors import InputUnavailable, StepName
from engine.sources.unreachable import unreachable

_MAX_LISTING_BYTES = 16 * 2**20
_OBJECT_FIELDS = ("Key", "Size", "ETag", "LastModified")
_STEPS: dict[str, StepName] = {
    **dict.fromkeys(("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"), "sign_in"),
    **dict.fromkeys(("AccessDenied", "AllAccessDisabled", "NoSuchBucket"), "rights"),
}
_RETRY = urllib3.Retry(
    2,
    status_forcelist=(429, 500, 502, 503, 504),
    backoff_factor=0.2,
    raise_on_status=False,
    respect_retry_after_header=False,
)


@dataclass(frozen=True)
class Bucket:
    client: urllib3.PoolManager
    url: str
    region: str
    root: str  # the connection's prefix
    keys: tuple[str, str, str | None] | None = field(repr=False)  # the last is a session's token

    def files(self, glob: str) -> Iterator[ListedFile]:
        prefix = self.root + re.split(r"[*?\[]", glob)[0]
        query, tokens = {"list-type": "2", "encoding-type": "url", "prefix": prefix}, set()
        while True:
            with self._get(f"{self.url}/?{urlencode(query, quote_via=quote)}") as response:
                listing = _document(response)
            if not listing.tag.endswith("ListBucketResult"):
                raise InputUnavailable("The server's answer is not S3's, or was cut short.", fix="Check the endpoint.")
            decoded = unquote_plus if listing.findtext("{*}EncodingType") == "url" else str
            for each in listing.iterfind("{*}Contents"):
                key, size, etag, modified = (each.findtext(f"{{*}}{tag}", "") for tag in _OBJECT_FIELDS)
                name = decoded(key).removeprefix(self.root)
                yield ListedFile(name, int(size) if size.isdecimal() else None, etag or modified)
            token = listing.findtext("{*}NextContinuationToken")
            if listing.findtext("{*}IsTruncated", "true" if token else "").lower() != "true":
                return
            if not token or token in tokens:
                raise InputUnavailable("The server listed some of the files, and gave no way to the rest.")
            query["continuation-token"] = token
            tokens.add(token)

    def download(self, listed: ListedFile, target: Path) -> bool:
        url = f"{self.url}/{quote(self.root + listed.name)}"
        with self._get(url, about=f" of {listed.name}", expected=(200, 404)) as response, target.open("wb") as file:
            shutil.copyfileobj(response, file, 2**20)
            return response.status == 200 and response.tell() >= (listed.size or 0)

    def wait_until_settled(self, files: Sequence[ListedFile], check_cancelled: Callable[[], None]) -> None:
        """An object is listed only once it is whole."""

    @contextmanager
    def _get(self, url: str, about: str = "", expected: tuple[int, ...] = (200,)) -> Iterator[urllib3.BaseHTTPResponse]:
        try:
            with self.client.request(
                "GET", url, headers=self._signature(url), redirect=False, retries=_RETRY, preload_content=False
            ) as response:
                if response.status not in expected:
                    raise self._failure(response, about)
                yield response
        except urllib3.exceptions.HTTPError as error:
            raise unreachable("S3", error) from None

    def _signature(self, url: str) -> dict[str, str]:
        if self.keys is None:
            return {}
        # Loaded late, since most workers never read a bucket.
        from botocore.auth import S3SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        request = AWSRequest("GET", url)
        S3SigV4Auth(Credentials(*self.keys), "s3", self.region).add_auth(request)
        return dict(request.headers.items())

    def _failure(self, response: urllib3.BaseHTTPResponse, about: str) -> InputUnavailable:
        if (region := response.headers.get("x-amz-bucket-region", self.region)) != self.region:
            return InputUnavailable(f"The bucket is in {region}.", fix="Set the connection's region to that.")
        if response.get_redirect_location():
            return InputUnavailable("S3 redirects to another address, which is not followed.", fix="Set the endpoint.")
        document = _document(response)
        cause = ": ".join(filter(None, (document.findtext("{*}Code"), document.findtext("{*}Message"))))
        if not cause:
            return InputUnavailable(
                f"The server answered {response.status}, not as S3 does.", fix="Check the endpoint."
            )
        return InputUnavailable(f"S3 says{about}: {cause[:300]}").at(_STEPS.get(cause.partition(":")[0], "connect"))


def _document(response: urllib3.BaseHTTPResponse) -> ElementTree.Element:
    with suppress(ElementTree.ParseError):
        return ElementTree.fromstring(response.read(_MAX_LISTING_BYTES))
    return ElementTree.Element("none")
