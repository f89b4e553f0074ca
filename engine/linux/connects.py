"""Makes a confined process's TCP connections for it. See seccomp_unotify(2).

The call is never let through, since the process could change the address after it was checked. The supervisor
connects a socket of its own to its own copy of the address, and puts that socket in the place of the caller's.
"""

import errno
import fcntl
import os
import socket
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_RECEIVE, _ANSWER, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_AT_THIS_NUMBER = 1
_NOTIFICATION = struct.Struct("=QI20x3Q24x")  # its id, the thread, and the call's three arguments
_ADDRESS_AT: dict[int, slice] = {socket.AF_INET: slice(4, 8), socket.AF_INET6: slice(8, 24)}
_ADDRESS_BYTES = 28


@dataclass(frozen=True)
class ConnectCall:
    """A `connect` that waits until it is granted, or its process is killed."""

    listener: int
    id: int
    descriptor: int
    flags: int  # of the caller's socket
    family: int
    address: str
    port: int

    @classmethod
    def receive(cls, listener: int) -> Self | None:
        """None if the caller has gone, or the call was not for an IP address and has been refused."""
        notification = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(listener, _RECEIVE, notification)
        except OSError:
            return None
        id, thread, descriptor, pointer, length = _NOTIFICATION.unpack(notification)
        descriptor &= 0xFFFFFFFF
        try:
            with Path(f"/proc/{thread}/mem").open("rb", buffering=0) as memory:
                raw = os.pread(memory.fileno(), min(length, _ADDRESS_BYTES), pointer)
            described = Path(f"/proc/{thread}/fdinfo/{descriptor}").read_text()
            flags = int(described.partition("flags:")[2].split()[0], 8)
            (family,), port = struct.unpack_from("=H", raw), int.from_bytes(raw[2:4])
            address = socket.inet_ntop(family, raw[_ADDRESS_AT[family]])
        except (OSError, ValueError, KeyError, OverflowError, struct.error):
            _answer(listener, id, errno.EACCES)
            return None
        return cls(listener, id, descriptor, flags, family, address, port)

    def grant(self, timeout: float) -> None:
        try:
            with socket.socket(self.family) as made:
                # The options that the caller set are lost with its socket. These are the usual ones.
                made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                made.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
                made.settimeout(timeout)
                made.connect((self.address, self.port))
                made.setblocking(not self.flags & os.O_NONBLOCK)
                swap = struct.pack("=Q4I", self.id, _AT_THIS_NUMBER, made.fileno(), self.descriptor, 0)
                fcntl.ioctl(self.listener, _ADD_DESCRIPTOR, swap)
        except OSError as error:
            _answer(self.listener, self.id, error.errno or errno.ETIMEDOUT)
        else:
            _answer(self.listener, self.id, 0)


def _answer(listener: int, id: int, error: int) -> None:
    with suppress(OSError):  # the caller has gone
        fcntl.ioctl(listener, _ANSWER, struct.pack("=QqiI", id, 0, -error, 0))
