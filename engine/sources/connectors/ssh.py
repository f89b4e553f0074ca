"""An SFTP session with a server that has shown the expected host key. No file or agent of this machine is used."""

import io
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from engine.addresses import AddressGuard
from engine.sources.connectors.base import CONNECT_SECONDS
from engine.sources.errors import InputUnavailable
from engine.sources.unreachable import unreachable

_ALGORITHMS_OF_KEY = {"ssh-rsa": ["rsa-sha2-512", "rsa-sha2-256", "ssh-rsa"]}
_KEEPALIVE_SECONDS = 15
_FAILURES = (paramiko.SSHException, paramiko.SFTPError, EOFError, UnicodeError, TimeoutError, ConnectionError)

logging.getLogger("paramiko").setLevel(logging.CRITICAL)  # it logs a traceback of each error that it also raises


@dataclass(frozen=True)
class Login:
    username: str
    password: str = field(default="", repr=False)
    private_key: str = field(default="", repr=False)
    passphrase: str = field(default="", repr=False)


@contextmanager
def sftp_client(
    guard: AddressGuard, host: str, port: int, host_key: str | None, login: Login, timeout: float
) -> Iterator[paramiko.SFTPClient]:
    try:
        with _verified(guard, host, port, host_key) as transport:
            _sign_in(transport, login)
            transport.set_keepalive(_KEEPALIVE_SECONDS)
            channel = transport.open_session(timeout=timeout)
            channel.settimeout(timeout)
            channel.invoke_subsystem("sftp")
            yield paramiko.SFTPClient(channel)
    except _FAILURES as error:
        raise InputUnavailable(f"The SFTP session failed: {str(error).rstrip('.') or 'no answer came'}.") from None


def _verified(guard: AddressGuard, host: str, port: int, host_key: str | None) -> paramiko.Transport:
    """A server has a key of several kinds and shows one at a time, so each kind is asked for in turn."""
    shown, seen = list[str](), list[str]()
    while True:
        try:
            connection = guard.dial(host, port, CONNECT_SECONDS)
        except OSError as error:
            raise unreachable("The SFTP server", error) from None
        transport = paramiko.Transport(connection, disabled_algorithms={"keys": seen})
        try:
            transport.start_client(timeout=CONNECT_SECONDS)
            key = transport.get_remote_server_key()
        except _FAILURES:
            transport.close()
            if not shown:
                raise
            break
        if key.fingerprint == host_key:
            return transport
        transport.close()
        shown.append(key.fingerprint)
        if not host_key or key.get_name() in seen:
            break
        seen += _ALGORITHMS_OF_KEY.get(key.get_name(), [key.get_name()])
    cause = "The server's host key is not the expected one" if host_key else "The connection has no host_key yet"
    raise InputUnavailable(
        f"{cause}, so no secret was sent. The server shows {shown[0]}.",
        fix="Ask those who run the server whether that is its fingerprint. Only if it is, enter it as host_key.",
        summary=f"{cause}.",
    )


def _sign_in(transport: paramiko.Transport, login: Login) -> None:
    """A server may want either, or both."""
    if login.private_key:
        with suppress(paramiko.AuthenticationException):
            transport.auth_publickey(login.username, _private_key(login))
    if login.password and not transport.is_authenticated():
        with suppress(paramiko.AuthenticationException):
            transport.auth_password(login.username, login.password)
    if not transport.is_authenticated():
        fix = "Check the username, and its password or key."
        raise InputUnavailable.public("The SFTP server refused the login.", fix).at("sign_in")


def _private_key(login: Login) -> paramiko.PKey:
    text, passphrase = login.private_key, login.passphrase.encode() or None
    if one_line := re.fullmatch(r"(-----[A-Z ]+-----)([^-\n]+)(-----[A-Z ]+-----)", text):  # as a form sends it
        text = "\n".join([one_line[1], *re.findall(".{1,64}", one_line[2].replace(" ", "")), one_line[3]])
    load = serialization.load_ssh_private_key if "OPENSSH" in text else serialization.load_pem_private_key
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        # paramiko reads only some of the formats that keys come in.
        plain = load(f"{text}\n".encode(), passphrase).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        )
        for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
            with suppress(paramiko.SSHException):
                return kind.from_private_key(io.StringIO(plain.decode()))
    fix = "Give an Ed25519, ECDSA or RSA key in OpenSSH's or PEM format, and its passphrase if it has one."
    raise InputUnavailable.public("The private_key cannot be read.", fix).at("sign_in")
