"""The first half of confining a process: its privileges and its files. A seccomp filter must follow."""

import os
import resource
from collections.abc import Iterable
from pathlib import Path

from engine.linux import kernel, landlock


def restrict_files(*, readable: Iterable[Path], folder: Path) -> None:
    if len(list(Path("/proc/self/task").iterdir())) != 1:
        raise OSError("a thread was started too early, and would stay outside the sandbox")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    kernel.prctl(kernel.SET_NO_NEW_PRIVILEGES, 1)
    kernel.drop_capabilities()
    landlock.restrict(readable=readable, writable=[folder, Path(os.devnull)])
