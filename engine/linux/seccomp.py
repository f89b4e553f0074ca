"""A seccomp filter that leaves a process its memory, its threads and its files, and nothing else.

It lists what is allowed, so a call that a later kernel adds is refused too. Among the refused: sockets, new
processes, signals to others, tracing, links, and changes to a file's mode, owner or times.

A second form adds TCP sockets, and hands each `connect` to another process (see `connects`).
"""

import ctypes
import errno
import os
import platform
import struct
import sys
from collections.abc import Sequence

from engine.linux import kernel
from engine.linux.syscalls import (
    ALLOWED,
    ALLOWED_CONDITIONALLY,
    ARCHITECTURES,
    FOR_TCP,
    FOR_TCP_CONDITIONALLY,
    Architecture,
)

Program = list[tuple[int, int, int, int]]  # classic BPF: operation, skip if true, skip if false, operand

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_FILTER_MODE = 2
_SET_FILTER, _WITH_LISTENER = 1, 8
_FIRST_RECENT_CALL = 424

_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
_ASK_LISTENER = (_RETURN, 0, 0, 0x7FC00000)
_KILL = (_RETURN, 0, 0, 0x80000000)
_REFUSE = (_RETURN, 0, 0, 0x00050000 | errno.EPERM)
_UNKNOWN = (_RETURN, 0, 0, 0x00050000 | errno.ENOSYS)

_CLONE_THREAD, _CLONE_FILES = 0x10000, 0x400
_MAP_SHARED, _MAP_ANONYMOUS = 0x01, 0x20
_O_WRONLY, _O_RDWR, _O_TRUNC = 0o1, 0o2, 0o1000
_SOCK_STREAM, _SOCK_TYPE = 1, 0xF
_AF_INET, _AF_INET6, _SOL_SOCKET, _TCP, _MSG_FASTOPEN = 2, 10, 1, 6, 0x20000000
_DESCRIPTOR_FLAGS_AND_LOCKS = (*range(8), 36, 37, 38, 1030)  # not F_SETOWN, which sends signals
_TERMINAL_AND_BLOCKING = (0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)
_THREAD_AND_MEMORY_NAMES = (15, 16, 0x53564D41)


def available() -> bool:
    if platform.machine() not in ARCHITECTURES or sys.maxsize < 2**32:
        return False
    try:
        kernel.prctl(kernel.SET_SECCOMP, _FILTER_MODE, None)
    except OSError as error:
        return error.errno == errno.EFAULT  # it got as far as looking for the program
    return False


def restrict() -> None:
    """Filter the calling thread, and those that it starts."""
    _install(tcp=False)


def restrict_to_tcp() -> int:
    """Like `restrict`, but with TCP. Each `connect` waits for an answer from the descriptor that is returned."""
    return _install(tcp=True)


def _install(*, tcp: bool) -> int:
    architecture = ARCHITECTURES[platform.machine()]
    steps = program(architecture, os.getpid(), tcp=tcp)
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps))
    described = struct.pack("HP", len(steps), ctypes.addressof(code))
    return kernel.syscall(architecture.seccomp_call, _SET_FILTER, _WITH_LISTENER if tcp else 0, described)


def program(architecture: Architecture, pid: int, *, tcp: bool = False) -> Program:
    steps: Program = [
        (_LOAD, 0, 0, _ARCHITECTURE_AT),
        (_IF_EQUAL, 1, 0, architecture.audit_id),
        _KILL,
        (_LOAD, 0, 0, _NUMBER_AT),
    ]
    guards = _guards(pid)
    conditional = ALLOWED_CONDITIONALLY | (FOR_TCP_CONDITIONALLY if tcp else {})
    for name, numbers in (ALLOWED | (FOR_TCP if tcp else {}) | conditional).items():
        if (number := numbers[architecture.column]) is not None:
            rule = guards[name] if name in conditional else [_ALLOW]
            steps += [(_IF_EQUAL, 0, len(rule), number), *rule]
    # Newer calls such as clone3 get ENOSYS, which makes the C library fall back to the older call.
    return [*steps, (_IF_AT_LEAST, 0, 1, _FIRST_RECENT_CALL), _UNKNOWN, _REFUSE]


def _guards(pid: int) -> dict[str, Program]:
    # Before ABI 3, Landlock lets a file that is opened only for reading be truncated.
    opening = _O_TRUNC | _O_WRONLY | _O_RDWR
    safe_openings = (0, _O_WRONLY, _O_RDWR, _O_TRUNC | _O_WRONLY, _O_TRUNC | _O_RDWR)
    return {
        # A thread with open files of its own could hide them from the disk quota.
        "clone": _allow_if(0, [_CLONE_THREAD | _CLONE_FILES], mask=_CLONE_THREAD | _CLONE_FILES),
        "fcntl": _allow_if(1, _DESCRIPTOR_FLAGS_AND_LOCKS),
        "ioctl": _allow_if(1, _TERMINAL_AND_BLOCKING),
        "kill": _allow_if(0, [pid]),
        # Shared anonymous memory can be held without counting as the process's own.
        "mmap": _allow_if(3, [0, _MAP_SHARED, _MAP_ANONYMOUS], mask=_MAP_SHARED | _MAP_ANONYMOUS),
        "open": _allow_if(1, safe_openings, mask=opening),
        "openat": _allow_if(2, safe_openings, mask=opening),
        "prctl": _allow_if(0, _THREAD_AND_MEMORY_NAMES),
        "prlimit64": _allow_if(0, [0]),
        # asyncio needs a pair. One of datagram sockets could send to any socket file.
        "socketpair": _allow_if(1, [_SOCK_STREAM], mask=_SOCK_TYPE),
        "tgkill": _allow_if(0, [pid]),
        "connect": [_ASK_LISTENER],
        # TCP Fast Open would connect without `connect`.
        "sendmsg": _allow_if(2, [0], mask=_MSG_FASTOPEN),
        "sendto": _allow_if(3, [0], mask=_MSG_FASTOPEN),
        # The options of IP itself can route a packet by way of another address.
        "setsockopt": _allow_if(1, [_SOL_SOCKET, _TCP]),
        "socket": [
            *_refuse_unless(0, [_AF_INET, _AF_INET6]),
            *_refuse_unless(1, [_SOCK_STREAM], mask=_SOCK_TYPE),
            *_allow_if(2, [0, _TCP]),
        ],
    }


def _allow_if(argument: int, values: Sequence[int], *, mask: int = 0xFFFFFFFF) -> Program:
    return [*_refuse_unless(argument, values, mask=mask), _ALLOW]


def _refuse_unless(argument: int, values: Sequence[int], *, mask: int = 0xFFFFFFFF) -> Program:
    matches = [(_IF_EQUAL, len(values) - place, 0, value) for place, value in enumerate(values)]
    return [(_LOAD, 0, 0, _ARGUMENTS_AT + 8 * argument), (_AND, 0, 0, mask), *matches, _REFUSE]
