"""Installing and removing taps. Nothing of a wheel's runs outside the sandbox."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import Distribution, EntryPoint, distributions
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from uv import find_uv_bin

from engine.addresses import AddressError, AddressGuard
from engine.sources.confined import INTERACTIVE_SECONDS, Program, run_confined
from engine.sources.errors import SourceError
from engine.sources.taps.connector import connector_for
from engine.sources.taps.installed import Tap, tap_folders

_LACKING = "If it lacks a package, add that with --with. For pkg_resources, that is --with 'setuptools<80'."


class TapError(Exception):
    """A tap cannot be added or removed. The message says why, and what to do."""


def install_tap(
    root: Path,
    requirement: str,
    *,
    also: Sequence[str] = (),
    settings: dict[str, Any] | None = None,
    secrets: Collection[str] = (),
    build: bool = False,
) -> Tap:
    """It replaces another version of the tap only once it has been seen to start."""
    package = _pinned(requirement)
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root, prefix=".installing-") as scratch:
        packages = Path(scratch, "packages")
        _run_uv(packages, [requirement, *also], build=build)
        [installed] = distributions(name=package, path=[str(packages)])
        command = _command_of(installed)
        name = "tap-" + re.sub(r"[^a-z0-9]+", "-", command.name.lower()).removeprefix("tap-")
        tap = Tap(Path(scratch, name), installed.name, installed.version, f"{command.module}:{command.attr}", {})
        tap.folder.mkdir()
        packages.rename(tap.packages)
        _output(tap.program("--help"), advice=_LACKING)
        tap = replace(tap, settings=_marking(secrets, settings or _ask_for_settings(tap)))
        try:
            connector_for(tap)
        except (TypeError, ValueError, AttributeError) as error:
            raise TapError(f"No form can be made of the settings of {name}: {error}") from None
        tap.save()
        if (root / name).exists():
            # Or else the new package would be handed the secrets that admins gave to the old.
            if (before := Tap.read(root / name).package) != tap.package:
                raise TapError(f"{name} is installed from {before}. To replace it, first run: akili tap remove {name}")
            (root / name).rename(Path(scratch, "replaced"))
        return replace(tap, folder=tap.folder.rename(root / name))


def remove_tap(root: Path, name: str) -> None:
    if root / name not in tap_folders(root):
        raise TapError(f"No tap is called {name}. See them with: akili tap list")
    shutil.rmtree(root / name)


def _pinned(text: str) -> str:
    with suppress(InvalidRequirement):
        wanted = Requirement(text)
        if not wanted.marker and re.fullmatch(r"==[^*,]+", str(wanted.specifier)):
            return wanted.name
    raise TapError(f"Name a package and one version of it, such as tap-github==4.0.0, and not {text}.")


def _run_uv(target: Path, requirements: Sequence[str], *, build: bool) -> None:
    command = [find_uv_bin(), "pip", "install", "--quiet", "--color=never", "--no-python-downloads"]
    command += ["--python", sys.executable, "--compile-bytecode", f"--target={target}"]
    command += [] if build else ["--only-binary=:all:"]
    uv = subprocess.run([*command, "--", *requirements], cwd=target.parent, capture_output=True, text=True)
    if uv.returncode:
        advice = "\nIf you trust its packages' build scripts to run outside the sandbox, add --build."
        raise TapError(
            f"It could not be installed.\n{uv.stderr.strip()}{advice * ('wheel' in uv.stderr and not build)}"
        )


def _command_of(installed: Distribution) -> EntryPoint:
    commands = list(installed.entry_points.select(group="console_scripts"))
    taps = [each for each in commands if each.name.startswith(("tap-", "tap_"))] or commands
    if len(taps) != 1:
        found = ", ".join(each.name for each in taps) or "none"
        raise TapError(f"A tap's package has one command, and {installed.name} has {found}.")
    return taps[0]


def _ask_for_settings(tap: Tap) -> dict[str, Any]:
    """Meltano's SDK describes them. singer-python only names those that an empty config lacks."""
    with suppress(TapError, ValueError, KeyError, TypeError):
        return dict(json.loads(_output(tap.program("--about", "--format=json")))["settings"])
    try:
        _output(tap.program("--discover", config="{}"))
    except TapError as error:
        if missing := re.search(r"missing required keys: \[(.+?)]", str(error)):
            names = re.findall(r"[\w.-]+", missing[1])
            return {"properties": {name: {"type": "string"} for name in names}, "required": names}
    raise TapError(f"{tap.name} does not describe its settings. Give their JSON Schema with --settings.")


def _marking(secrets: Collection[str], settings: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(properties := settings.get("properties"), dict):
        raise TapError("The settings must be a JSON Schema with properties.")
    if unknown := sorted(set(secrets) - set(properties)):
        raise TapError(f"The tap has no setting {unknown[0]}. It has: {', '.join(properties)}.")
    return settings | {"properties": properties | {name: properties[name] | {"secret": True} for name in secrets}}


def _output(program: Program, advice: str = "") -> bytes:
    try:
        with run_confined(program, AddressGuard(), seconds=INTERACTIVE_SECONDS) as process:
            return process.read_all()
    except (SourceError, AddressError) as error:
        raise TapError(f"{error}\n{advice}".strip()) from None
