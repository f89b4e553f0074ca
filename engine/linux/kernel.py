"""The Linux calls that Python's library has no function for."""

import ctypes
import os
import struct

SET_PARENT_DEATH_SIGNAL, SET_SECCOMP, SET_NO_NEW_PRIVILEGES = 1, 22, 38

_CAPABILITIES_V3 = 0x20080522
_CAP_DAC_READ_SEARCH = 1 << 2

_libc = ctypes.CDLL(None, use_errno=True)


def syscall(number: int, *arguments: object) -> int:
    return _call("syscall", number, *arguments)


def prctl(option: int, first: object, second: object = 0) -> None:
    _call("prctl", option, first, second, 0, 0)


def drop_capabilities() -> None:
    """Drop every capability except reading other users' files, which Landlock restricts instead."""
    header = ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITIES_V3, 0))
    held = (ctypes.c_uint32 * 6)()
    _call("capget", header, held)
    kept = held[0] & _CAP_DAC_READ_SEARCH
    _call("capset", header, (ctypes.c_uint32 * 6)(kept, kept))


def _call(name: str, *arguments: object) -> int:
    widened = (ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)
    result: int = getattr(_libc, name)(*widened)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result
