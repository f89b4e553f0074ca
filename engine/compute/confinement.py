"""The restrictions that a child applies to itself before it runs any user code."""

import functools
import os
import resource
import site
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

import pyarrow

import engine
from engine.linux import kernel, landlock, seccomp

_SYSTEM = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/share/zoneinfo",
    "/etc/ld.so.cache",
    "/dev/urandom",
    # Libraries size their thread pools and caches by these.
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/self/cgroup",
    "/proc/self/maps",
    "/proc/self/statm",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
)


@functools.cache
def available() -> bool:
    """Whether this system has a sandbox: Linux 5.13 or later, with Landlock and seccomp."""
    return sys.platform == "linux" and seccomp.available() and landlock.version() > 0


def confine(*, readable: Iterable[Path], folder: Path) -> None:
    if len(list(Path("/proc/self/task").iterdir())) != 1:
        raise OSError("a thread was started too early, and would stay outside the sandbox")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    kernel.prctl(kernel.SET_NO_NEW_PRIVILEGES, 1)
    kernel.drop_capabilities()
    landlock.restrict(readable=[*libraries(), *readable], writable=[folder, Path(os.devnull)])
    seccomp.restrict()


@functools.cache
def libraries() -> list[Path]:
    # Not `sys.path`: in a checkout it holds the project's root, where people keep their settings.
    paths: set[str | Path] = {
        *_SYSTEM,
        *engine.__path__,
        *site.getsitepackages(),
        sysconfig.get_path("stdlib"),
        Path(sys.base_prefix, "lib"),
        Path(pyarrow.__file__).parent.parent,
    }
    return [Path(path) for path in paths if os.access(path, os.F_OK)]
