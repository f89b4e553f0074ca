"""Files in a bucket, read as one table."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Self

from pydantic import AliasChoices, Field, SecretStr, model_validator

from engine.addresses import AddressGuard
from engine.sources.connectors.base import CONNECT_SECONDS, Line, WebAddress, matching
from engine.sources.connectors.buckets import Bucket
from engine.sources.connectors.drops import FileDrop


class S3(FileDrop):
    label = "S3"
    summary = "Files in a bucket, on AWS or any server that speaks its API."
    icon = "cloud"
    test_steps = ("name", "connect", "sign_in", "rights")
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
    session_token: SecretStr = Field(
        SecretStr(""), title="Session token", description="For temporary keys. Enter all three again when they expire."
    )

    @model_validator(mode="after")
    def _has_both_keys_or_neither(self) -> Self:
        if self.secrets and not {"access_key_id", "secret_access_key"} <= set(self.secrets):
            raise ValueError("Give both access_key_id and secret_access_key, or neither for a public bucket.")
        if not all(secret.isascii() and secret.isprintable() for secret in self.secrets.values()):
            raise ValueError("A key is one line of ASCII.")
        return self

    def test(self, guard: AddressGuard) -> str:
        with self.store(guard, CONNECT_SECONDS) as bucket:
            has_files = next(bucket.files(""), None) is not None
        return f"The bucket answered, and has {'files' if has_files else 'no file'} at the prefix."

    @contextmanager
    def store(self, guard: AddressGuard, timeout: float) -> Iterator[Bucket]:
        scheme, _, server = (self.endpoint or f"https://s3.{self.region}.amazonaws.com").rstrip("/").partition("://")
        url = f"{scheme}://{server}/{self.bucket}" if self.path_style else f"{scheme}://{self.bucket}.{server}"
        root, given = f"{self.prefix.strip('/')}/".lstrip("/"), self.secrets
        keys = (given["access_key_id"], given["secret_access_key"], given.get("session_token")) if given else None
        with guard.http(timeout=timeout) as client:
            yield Bucket(client, url, self.region, root, keys)
