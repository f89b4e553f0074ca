"""Files in a bucket, read as one table."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Annotated, Self
from uuid import uuid4

import pyarrow as pa
from pydantic import AliasChoices, Field, SecretStr, model_validator

from engine.addresses import AddressGuard
from engine.manifests import ConnectorInput, FullRefreshConfig, FullRefreshInput
from engine.sources.connectors.base import (
    CONNECT_SECONDS,
    MAX_TABLES,
    Connector,
    Incompatibility,
    Line,
    SourceTable,
    WebAddress,
    matching,
)
from engine.sources.connectors.buckets import Bucket, S3Object
from engine.sources.errors import FileRejected, InputUnavailable
from engine.sources.files import format_of
from engine.sources.files.multi_file import read_files
from engine.sources.loads import FetchRequest, Load

_READ_TIMEOUT_SECONDS = 60
_COPY_ATTEMPTS = 3
# Any other object of no bytes marks a folder or a finished export, as `orders_$folder$` and `done.flag` do.
_DATA_FILE = re.compile(r"\.(csv|tsv|txt|json|jsonl|ndjson|parquet)$", re.IGNORECASE)


class S3(Connector):
    label = "S3"
    summary = "Files in a bucket, on AWS or any server that speaks its API."
    icon = "cloud"
    test_steps = ("name", "connect", "sign_in", "rights")
    strategies = ("full_refresh",)
    ingestion_keys = tuple(FullRefreshConfig.model_fields)
    browsable = True
    address_fields = ("endpoint",)

    endpoint: WebAddress | None = Field(None, title="Endpoint", description="Leave it empty for AWS.")
    bucket: Annotated[
        str, matching(r"[A-Za-z0-9][A-Za-z0-9._-]*", "Write the bucket's name alone, with no s3:// and no folder.")
    ] = Field(title="Bucket")
    prefix: Line = Field("", title="Prefix", description="The folder that products may read below.")
    region: Annotated[str, matching(r"[a-z0-9-]+", "Write the region's code, such as eu-west-1.")] = Field(
        "us-east-1", title="Region"
    )
    path_style: bool = Field(True, title="Path-style addresses", description="Most servers other than AWS need them.")
    access_key_id: SecretStr = Field(
        SecretStr(""),
        title="Access key ID",
        description="Leave both keys empty for a public bucket.",
        validation_alias=AliasChoices("access_key_id", "access_key"),
    )
    secret_access_key: SecretStr = Field(
        SecretStr(""), title="Secret access key", validation_alias=AliasChoices("secret_access_key", "secret_key")
    )

    @model_validator(mode="after")
    def _has_both_keys_or_neither(self) -> Self:
        if len(self.secrets) == 1:
            raise ValueError("Give both access_key_id and secret_access_key, or neither for a public bucket.")
        if not all(secret.isascii() and secret.isprintable() for secret in self.secrets.values()):
            raise ValueError("A key is one line of ASCII.")
        return self

    def incompatibilities(self, input: ConnectorInput) -> list[Incompatibility]:
        assert isinstance(input, FullRefreshInput)
        config = input.ingestion_config
        found = [
            Incompatibility(key, f"{key} is for databases, and this is a bucket.", "Name the files with path.")
            for key in ("table", "query")
            if getattr(config, key)
        ]
        if not config.path:
            found.append(Incompatibility("path", "An S3 input needs a path.", "Add one, such as path: orders/*.csv."))
        elif ".." in config.path.split("/"):
            found.append(Incompatibility("path", "The path leaves the connection's prefix.", "Remove the .. from it."))
        return found

    def test(self, guard: AddressGuard) -> str:
        with self._bucket(guard, CONNECT_SECONDS) as bucket:
            has_files = next(bucket.objects(self._root), None) is not None
        return f"The bucket answered, and has {'files' if has_files else 'no file'} at the prefix."

    def tables(self, guard: AddressGuard) -> list[SourceTable]:
        with self._bucket(guard, CONNECT_SECONDS) as bucket:
            found = islice(self._matching(bucket, "**"), MAX_TABLES)
            return [SourceTable(self._name_of(listed), "file") for listed in found]

    @classmethod
    def input_for(cls, name: str, *, browsing: bool = False) -> tuple[str, dict[str, object]]:
        return Path(name).stem, {"path": name, "format": format_of(name)}

    def sample(self, fetch: FetchRequest, guard: AddressGuard, limit: int) -> pa.Table:
        rows, _ = self._read(fetch, guard, most_files=1)
        return pa.Table.from_batches(islice(rows, 1), rows.schema)[:limit]

    def loads(self, fetch: FetchRequest, guard: AddressGuard) -> Generator[Load]:
        rows, files = self._read(fetch, guard)
        yield Load("replace", rows, {"read_at": fetch.now.isoformat(), "files": files})

    def _read(
        self, fetch: FetchRequest, guard: AddressGuard, most_files: int | None = None
    ) -> tuple[pa.RecordBatchReader, int]:
        assert isinstance(fetch.input, FullRefreshInput)
        config = fetch.input.ingestion_config
        with self._bucket(guard, _READ_TIMEOUT_SECONDS) as bucket:
            copies = _copy(bucket, lambda: list(islice(self._data_files(bucket, config), most_files)), fetch)
        if not copies:  # more likely a wrong path or a late export than a table with no rows
            raise InputUnavailable(f"No file matches {config.path}.", summary="No file matches the input's path.")
        files = dict(sorted((self._name_of(listed), path) for listed, path in copies.items()))
        return read_files(files, format=config.format or format_of(next(iter(files))), fetch=fetch), len(files)

    def _data_files(self, bucket: Bucket, config: FullRefreshConfig) -> Iterator[S3Object]:
        assert config.path
        for listed in self._matching(bucket, config.path):
            if listed.size != 0:
                yield listed
            elif config.empty_files == "reject":
                fix = "If its export failed, export it again. If empty files are normal, set empty_files: skip."
                raise FileRejected(f"{self._name_of(listed)} is empty.", fix=fix)

    @property
    def _root(self) -> str:
        return f"{self.prefix.strip('/')}/".lstrip("/")

    def _name_of(self, listed: S3Object) -> str:
        return listed.key.removeprefix(self._root)

    def _matching(self, bucket: Bucket, glob: str) -> Iterator[S3Object]:
        glob = glob.strip("/")
        for listed in bucket.objects(self._root + re.split(r"[*?\[]", glob)[0]):
            name = self._name_of(listed)
            steps = name.split("/")
            is_marker = not steps[-1] or (listed.size == 0 and not _DATA_FILE.search(name))
            # A .. would be resolved on the way, to outside the prefix.
            if not is_marker and ".." not in steps and (name == glob or _matches(steps, glob.split("/"))):
                yield listed

    @contextmanager
    def _bucket(self, guard: AddressGuard, timeout: float) -> Iterator[Bucket]:
        scheme, _, server = (self.endpoint or f"https://s3.{self.region}.amazonaws.com").rstrip("/").partition("://")
        url = f"{scheme}://{server}/{self.bucket}" if self.path_style else f"{scheme}://{self.bucket}.{server}"
        keys = (self.access_key_id.get_secret_value(), self.secret_access_key.get_secret_value())
        with guard.http(timeout=timeout) as client:
            yield Bucket(client, url, self.region, keys if self.secrets else None)


def _copy(bucket: Bucket, list_files: Callable[[], list[S3Object]], fetch: FetchRequest) -> dict[S3Object, Path]:
    """Download a consistent set of files, repeating until a new listing shows no change."""
    copies: dict[S3Object, Path] = {}
    wanted = list_files()
    for _ in range(_COPY_ATTEMPTS):
        for listed in wanted:
            target = fetch.scratch / uuid4().hex
            if listed not in copies and bucket.download(listed, target):
                copies[listed] = target
            fetch.progress(0)
        wanted = list_files()
        if not (lacking := [listed.key for listed in wanted if listed not in copies]):
            return {listed: copies[listed] for listed in wanted}
    raise InputUnavailable(
        f"{lacking[0]} is new, changed, gone or cut short, after {_COPY_ATTEMPTS} tries to copy all the files.",
        fix="Run once the export has finished.",
        summary="The files kept changing while they were read.",
    )


def _matches(name: Sequence[str], glob: Sequence[str]) -> bool:
    """As in a shell: `*` stays within a folder, `**` crosses any number, and neither takes `.crc` or `_SUCCESS`."""
    if not name or not glob:
        return not name and not glob
    is_hidden = name[0].startswith(".") or (name[0].startswith("_") and "=" not in name[0])
    if is_hidden and glob[0].startswith("*"):
        return False
    if glob[0] == "**":
        return _matches(name, glob[1:]) or _matches(name[1:], glob[1:]) or _matches(name[1:], glob)
    return fnmatchcase(name[0], glob[0]) and _matches(name[1:], glob[1:])
