"""Files in a folder of an SFTP server."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from engine.addresses import AddressGuard
from engine.sources.connectors.base import CONNECT_SECONDS, Host, Line, matching
from engine.sources.connectors.drops import FileDrop
from engine.sources.connectors.sftp_folder import SftpFolder


def _fingerprint(text: str) -> str:
    """Alone, or within the line that `ssh-keygen -l` prints."""
    if not (found := re.search(r"SHA256:[A-Za-z0-9+/]{43}(?![\w+/])", text)):
        raise ValueError("Write the fingerprint as ssh-keygen -l prints it: SHA256: and 43 more characters.")
    return found[0]


_Suffix = Annotated[str, matching(r"[.\w-]*", "Write an ending for a file's name, such as .done.")]


class Sftp(FileDrop):
    label = "SFTP"
    summary = "Files that are dropped in a folder of an SFTP server."
    icon = "folder"
    test_steps = ("name", "connect", "sign_in", "rights")
    address_fields = ("host", "port", "host_key")

    host: Host = Field(title="Host")
    port: int = Field(22, title="Port", ge=1, le=65535)
    host_key: Annotated[Line, AfterValidator(_fingerprint)] | None = Field(
        None,
        title="Host key",
        description="The server's fingerprint, SHA256:... Without it nothing is sent, and Test shows the server's.",
    )
    username: Line = Field(title="Username")
    password: SecretStr = Field(SecretStr(""), title="Password", description="Give this, a private key, or both.")
    private_key: SecretStr = Field(SecretStr(""), title="Private key", description="The whole text of its file.")
    passphrase: SecretStr = Field(SecretStr(""), title="Passphrase", description="If the private key has one.")
    folder: Line = Field("", title="Folder", description="The folder that products may read below.")
    settle_seconds: int = Field(
        30,
        title="Seconds to settle",
        ge=0,
        le=900,
        description="How long a file must stay unchanged before it is read.",
    )
    done_suffix: _Suffix = Field(
        "", title="Done suffix", description="With .done, orders.csv is read only once orders.csv.done is there."
    )

    @model_validator(mode="after")
    def _has_its_login(self) -> Self:
        if not {"password", "private_key"} & set(self.secrets):
            raise ValueError("Give a password or a private_key.")
        return self

    @property
    def unused(self) -> dict[str, str]:
        return {} if "private_key" in self.secrets else {"passphrase": "a private_key"}

    def test(self, guard: AddressGuard) -> str:
        with self.store(guard, CONNECT_SECONDS) as folder:
            has_files = next(folder.files("**"), None) is not None
        return f"The server answered, and has {'files' if has_files else 'no file'} in the folder."

    @contextmanager
    def store(self, guard: AddressGuard, timeout: float) -> Iterator[SftpFolder]:
        from engine.sources.connectors import ssh  # loaded late, since most workers never need paramiko

        login = ssh.Login(self.username, **self.secrets)
        with ssh.sftp_client(guard, self.host, self.port, self.host_key, login, timeout) as client:
            yield SftpFolder(client, self.folder or ".", self.settle_seconds, self.done_suffix)
