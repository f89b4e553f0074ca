"""The two calls of S3's API that reading needs, sent by the guarded client. S3's own clients cannot be guarded."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote_plus, urlencode
from xml.etree import ElementTree

import urllib3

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
class S3Object:
    """An object, as a listing describes it. Two are equal only if it has not changed between them."""

    key: str
    size: int | None
    version: tuple[str, ...]


@dataclass(frozen=True)
class Bucket:
    client: urllib3.PoolManager
    url: str
    region: str
    keys: tuple[str, str] | None

    def objects(self, prefix: str) -> Iterator[S3Object]:
        query, tokens = {"list-type": "2", "encoding-type": "url", "prefix": prefix}, set()
        while True:
            with self._get(f"{self.url}/?{urlencode(query, quote_via=quote)}") as response:
                listing = _document(response)
            if not listing.tag.endswith("ListBucketResult"):
                raise InputUnavailable("The server's answer is not S3's, or was cut short.", fix="Check the endpoint.")
            decoded = unquote_plus if listing.findtext("{*}EncodingType") == "url" else str
            for each in listing.iterfind("{*}Contents"):
                key, size, *version = (each.findtext(f"{{*}}{tag}", "") for tag in _OBJECT_FIELDS)
                yield S3Object(decoded(key), int(size) if size.isdecimal() else None, tuple(version))
            token = listing.findtext("{*}NextContinuationToken")
            if listing.findtext("{*}IsTruncated", "true" if token else "").lower() != "true":
                return
            if not token or token in tokens:
                raise InputUnavailable("The server listed some of the files, and gave no way to the rest.")
            query["continuation-token"] = token
            tokens.add(token)

    def download(self, listed: S3Object, target: Path) -> bool:
        """False if the object is gone, or less of it came than was listed."""
        url = f"{self.url}/{quote(listed.key)}"
        with self._get(url, about=f" of {listed.key}", expected=(200, 404)) as response, target.open("wb") as file:
            shutil.copyfileobj(response, file, 2**20)
            return response.status == 200 and response.tell() >= (listed.size or 0)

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
