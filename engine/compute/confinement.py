"""The restrictions that a child applies to itself before it runs any user code."""

import functools
import os
import site
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

import pyarrow

import engine
from engine.linux import landlock, seccomp
from engine.linux.files import restrict_files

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
    restrict_files(readable=[*libraries(), *readable], folder=folder)
    seccomp.restrict()


@functools.cache
def libraries() -> list[Path]:
    # Not `sys.path`: in a checkout it holds the project's root, where people keep their settings.
    installed = (*engine.__path__, *site.getsitepackages(), str(Path(pyarrow.__file__).parent.parent))
    return [*system_libraries(), *existing(installed)]


def system_libraries() -> list[Path]:
    """What any Python needs, without the portal's own packages."""
    return existing((*_SYSTEM, sysconfig.get_path("stdlib"), Path(sys.base_prefix, "lib")))


def existing(paths: Iterable[str | Path]) -> list[Path]:
    return [Path(path) for path in set(paths) if os.access(path, os.F_OK)]
