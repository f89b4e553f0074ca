"""The filter of each architecture, run by a small interpreter, since a machine can load only its own."""

import errno
import struct

import pytest

from engine.linux.seccomp import program
from engine.linux.syscalls import ARCHITECTURES

ALLOWED, KILLED, REFUSED, UNKNOWN = 0x7FFF0000, 0x80000000, 0x50000 | errno.EPERM, 0x50000 | errno.ENOSYS
PID = 4321


def verdict(machine, number, *arguments, audit_id=None):
    architecture = ARCHITECTURES[machine]
    data = struct.pack("<IIQ6Q", number, audit_id or architecture.audit_id, 0, *(*arguments, *[0] * 6)[:6])
    steps, at, held = program(architecture, PID), 0, 0
    while True:
        operation, if_true, if_false, operand = steps[at]
        at += 1
        match operation:
            case 0x20:
                (held,) = struct.unpack_from("<I", data, operand)
            case 0x54:
                held &= operand
            case 0x15:
                at += if_true if held == operand else if_false
            case 0x35:
                at += if_true if held >= operand else if_false
            case 0x06:
                return operand


@pytest.mark.parametrize(
    ("name", "x86_64", "aarch64", "arguments", "expected"),
    [
        ("read", 0, 63, (), ALLOWED),
        ("socket", 41, 198, (), REFUSED),
        ("ptrace", 101, 117, (), REFUSED),
        ("process_vm_readv", 310, 270, (), REFUSED),
        ("execve", 59, 221, (), REFUSED),
        ("fchmodat", 268, 53, (), REFUSED),
        ("truncate", 76, 45, (), REFUSED),
        ("open_by_handle_at", 304, 265, (), REFUSED),
        ("clone of a thread", 56, 220, (0x3D0F00,), ALLOWED),
        ("clone of a thread with its own open files", 56, 220, (0x3D0B00,), REFUSED),
        ("clone of a process", 56, 220, (0x1200011,), REFUSED),
        ("kill itself", 62, 129, (PID, 6), ALLOWED),
        ("kill its group", 62, 129, (0, 9), REFUSED),
        ("kill everyone", 62, 129, (2**64 - 1, 9), REFUSED),
        ("openat to write afresh", 257, 56, (0, 0, 0o1101), ALLOWED),
        ("openat to read and truncate", 257, 56, (0, 0, 0o1000), REFUSED),
        ("prctl to outlive its parent", 157, 167, (1, 0), REFUSED),
        ("pidfd_send_signal", 424, 424, (), UNKNOWN),
        ("io_uring_setup", 425, 425, (), UNKNOWN),
        ("clone3", 435, 435, (), UNKNOWN),
    ],
)
def test_both_architectures_give_the_same_answer(name, x86_64, aarch64, arguments, expected):
    assert verdict("x86_64", x86_64, *arguments) == verdict("aarch64", aarch64, *arguments) == expected


def test_the_other_calling_conventions_of_x86_are_closed():
    assert verdict("x86_64", 0x40000000 | 41) == UNKNOWN
    assert verdict("x86_64", 0, audit_id=0x40000003) == KILLED
    assert {verdict("x86_64", number) for number in (57, 58, 86, 88, 90)} == {REFUSED}  # fork, link, chmod
