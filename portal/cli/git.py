"""What git knows of a folder: its repository, its path there, and the commit that holds its files."""

import re
import socket
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Checkout:
    top: Path
    repository: str
    commit: str = ""
    uncommitted: tuple[Path, ...] = ()  # changed, new or ignored. A folder stands for all below it

    def locate(self, folder: Path) -> dict[str, str]:
        return {"repository": self.repository, "path": folder.resolve().relative_to(self.top).as_posix()}

    def commit_of(self, folder: Path, files: Iterable[str]) -> str:
        """As `git describe` does, it adds -dirty if the commit does not hold these very files."""
        from engine.manifests.folders import is_product_file, path_of

        folder = folder.resolve()
        used = [path_of(folder, file) for file in files]
        is_dirty = any(
            any(file.is_relative_to(path) for file in used)
            or (path.is_relative_to(folder) and is_product_file(path.relative_to(folder).as_posix()))
            for path in self.uncommitted
        )
        return f"{self.commit}-dirty" if self.commit and is_dirty else self.commit


def checkout_of(folder: Path) -> Checkout:
    """A folder outside git is known by this machine's name and its whole path."""
    folder = folder.resolve()
    top = repository_top(folder)
    return _read_checkout(top) if top else Checkout(Path(folder.anchor), socket.gethostname())


def repository_top(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def repository_name(remote: str) -> str:
    """The same for a clone by SSH and by HTTPS, and without the credentials that CI puts in the address."""
    if "://" in remote:
        parts = urlsplit(remote)
        remote = f"{parts.hostname or ''}{parts.path}"
    return re.sub(r"^(?:[^@/]+@)?([^:/]+):/?", r"\1/", remote).rstrip("/").removesuffix(".git")


@cache
def _read_checkout(top: Path) -> Checkout:
    remote, commit = _git(top, "remote", "get-url", "origin"), _git(top, "rev-parse", "--verify", "HEAD")
    status = _git(top, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
    return Checkout(
        top,
        repository_name(remote.strip()) or f"{socket.gethostname()}:{top}",
        commit.strip(),
        tuple(top / entry[3:] for entry in status.split("\0") if entry),
    )


def _git(top: Path, *arguments: str) -> str:
    """Nothing if git is not installed, or has no answer."""
    try:
        done = subprocess.run(["git", "-C", top, *arguments], capture_output=True, errors="replace", check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return done.stdout
