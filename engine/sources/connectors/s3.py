"""Files in a bucket, read as one table."""

import re
import shutil
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import pyarrow as pa
from pyarrow import fs
from pydantic import AliasChoices, Field, SecretStr

from engine.manifests import ConnectorInput, FullRefreshInput
from engine.sources.addresses import Guard
from engine.sources.connectors.base import (
    CONNECT_SECONDS,
    MOST_TABLES,
    Connector,
    Line,
    Objection,
    SourceTable,
    WebAddress,
)
from engine.sources.errors import InputUnavailable
from engine.sources.files import format_of
from engine.sources.files.several import read_files
from engine.sources.loads import Fetch, Load


class S3(Connector):
    label = "S3"
    strategies = ("full_refresh",)
    address_fields = ("endpoint",)

    endpoint: WebAddress | None = Field(None, title="Endpoint", description="Leave it empty for AWS.")
    bucket: str = Field(title="Bucket", pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")
    prefix: Line = Field("", title="Prefix", description="The folder that products may read below.")
    region: str = Field("us-east-1", title="Region", pattern=r"^[a-z0-9-]+$")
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

    def objections(self, input: ConnectorInput) -> list[Objection]:
        assert isinstance(input, FullRefreshInput)
        config = input.ingestion_config
        found = [
            Objection(key, f"{key} is for databases, and this is a bucket.", "Name the files with path.")
            for key in ("table", "query")
            if getattr(config, key)
        ]
        if not config.path:
            found.append(Objection("path", "An S3 input needs a path.", "Add one, such as path: orders/*.csv."))
        elif ".." in config.path.split("/"):
            found.append(Objection("path", "The path leaves the connection's prefix.", "Remove the .. from it."))
        return found

    def test(self, guard: Guard) -> str:
        with self._bucket(guard) as bucket:
            entries = bucket.get_file_info(fs.FileSelector(self._root, allow_not_found=True))
            if not entries and bucket.get_file_info(self.bucket).type == fs.FileType.NotFound:
                raise InputUnavailable(f"There is no bucket {self.bucket}.")
        return f"The bucket answered, with {len(entries):,} entries at the prefix."

    def tables(self, guard: Guard) -> list[SourceTable]:
        with self._bucket(guard) as bucket:
            return [SourceTable(name, "file") for name in self._matching(bucket, "**")[:MOST_TABLES]]

    def sample(self, fetch: Fetch, guard: Guard, limit: int) -> pa.Table:
        rows, _ = self._read(fetch, guard, most_files=1)
        return pa.Table.from_batches(islice(rows, 1), rows.schema)[:limit]

    def loads(self, fetch: Fetch, guard: Guard) -> Generator[Load]:
        rows, files = self._read(fetch, guard)
        yield Load("replace", rows, {"read_at": fetch.now.isoformat(), "files": files})

    def _read(self, fetch: Fetch, guard: Guard, most_files: int | None = None) -> tuple[pa.RecordBatchReader, int]:
        assert isinstance(fetch.input, FullRefreshInput)
        config, copies = fetch.input.ingestion_config, dict[str, Path]()
        assert config.path
        with self._bucket(guard) as bucket:
            for name in self._matching(bucket, config.path)[:most_files]:
                copies[name] = fetch.scratch / uuid4().hex
                remote = bucket.open_input_stream(f"{self._root}/{name}", compression=None)
                with remote, copies[name].open("wb") as local:
                    shutil.copyfileobj(remote, local, 8 * 2**20)
                fetch.progress(0)
        if not copies:  # more likely a wrong path or a late export than a table with no rows
            raise InputUnavailable(f"No file matches {config.path}.", summary="No file matches the input's path.")
        return read_files(copies, format=config.format or format_of(next(iter(copies))), fetch=fetch), len(copies)

    @property
    def _root(self) -> str:
        return f"{self.bucket}/{self.prefix.strip('/')}".rstrip("/")

    def _matching(self, bucket: fs.S3FileSystem, glob: str) -> list[str]:
        glob = glob.strip("/")
        folder = re.split(r"[*?\[]", glob)[0].rpartition("/")[0]
        below = fs.FileSelector(f"{self._root}/{folder}".rstrip("/"), recursive=True, allow_not_found=True)
        names = (each.path.removeprefix(f"{self._root}/") for each in bucket.get_file_info(below) if each.is_file)
        return sorted(name for name in names if name == glob or _matches(name.split("/"), glob.split("/")))

    @contextmanager
    def _bucket(self, guard: Guard) -> Iterator[fs.S3FileSystem]:
        endpoint = self.endpoint and self.endpoint.rstrip("/")
        if endpoint:
            parts = urlsplit(endpoint)
            host = parts.hostname or ""
            addresses = guard.resolve(host if self.path_style else f"{self.bucket}.{host}")
            # The client looks the name up again. With TLS, the certificate holds it to the same server.
            if parts.scheme == "http" and self.path_style:
                address = min(addresses, key=lambda each: ":" in each)
                endpoint = f"http://{f'[{address}]' if ':' in address else address}:{parts.port or 80}{parts.path}"
        keys = {"access_key": self.access_key_id, "secret_key": self.secret_access_key}
        # With no keys and not anonymous, the client would use those of the machine that the portal runs on.
        login = {name: key.get_secret_value() for name, key in keys.items()} if self.secrets else {"anonymous": True}
        try:
            yield fs.S3FileSystem(
                region=self.region,
                endpoint_override=endpoint,
                force_virtual_addressing=not self.path_style,
                connect_timeout=CONNECT_SECONDS,
                request_timeout=60,
                retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=2),
                **login,
            )
        except (OSError, pa.ArrowException) as error:
            raise InputUnavailable(f"S3 says: {error}") from None


def _matches(name: Sequence[str], glob: Sequence[str]) -> bool:
    """As in a shell: `*` stays within a folder, `**` crosses any number, and neither takes `.crc` or `_SUCCESS`."""
    if not name or not glob:
        return not name and not glob
    if name[0].startswith((".", "_")) and glob[0].startswith("*"):
        return False
    if glob[0] == "**":
        return _matches(name, glob[1:]) or _matches(name[1:], glob[1:]) or _matches(name[1:], glob)
    return fnmatchcase(name[0], glob[0]) and _matches(name[1:], glob[1:])
