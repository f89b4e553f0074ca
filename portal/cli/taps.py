"""The Singer taps that this machine's portal may run. These commands need no server."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from portal import paths
from portal.cli.commands import Commands
from portal.cli.output import CommandError, print_records, print_result

if TYPE_CHECKING:
    from engine.sources.taps.installed import Tap

app = Commands()
taps = app.group("tap", "Allow Singer taps. Run it where the portal runs, with the same AKILI_HOME.")


def _described(tap: "Tap") -> dict[str, Any]:
    from engine.sources.taps.settings import settings_of

    secrets = [name for name, setting in settings_of(tap.settings).items() if setting.is_secret]
    return {"name": tap.name, "package": tap.package, "version": tap.version, "secrets": secrets}


@taps.command("add")
def add_tap(
    requirement: Annotated[str, typer.Argument(metavar="PACKAGE==VERSION", help="The tap's package, at one version.")],
    also: Annotated[list[str] | None, typer.Option("--with", help="Another requirement to install with it.")] = None,
    settings: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A JSON Schema to use instead of the tap's own.")
    ] = None,
    secrets: Annotated[list[str] | None, typer.Option("--secret", help="Another setting to keep secret.")] = None,
    build: Annotated[
        bool, typer.Option("--build", help="Build packages that have no wheel. Their scripts run unconfined.")
    ] = False,
) -> None:
    """Install a tap apart from the portal, or change its version."""
    from engine.sources.taps.installing import TapError, install_tap

    try:
        schema = dict(json.loads(settings.read_bytes())) if settings else None
    except (ValueError, TypeError):
        raise typer.BadParameter("it must be a JSON object", param_hint="--settings") from None
    try:
        tap = install_tap(
            paths.taps(), requirement, also=also or (), settings=schema, secrets=secrets or (), build=build
        )
    except TapError as error:
        raise CommandError(str(error)) from None
    described = _described(tap)
    print_result(
        described,
        f"Added {tap.name}, from {tap.package} {tap.version}. Restart the portal to offer it.\n"
        f"Its secret settings: {', '.join(described['secrets']) or 'none'}.",
    )


@taps.command("list")
def list_taps() -> None:
    """List the allowed taps."""
    from engine.sources.taps.installed import Tap, tap_folders

    found = [_described(Tap.read(folder)) for folder in tap_folders(paths.taps())]
    print_records(found, ["name", "package", "version"], empty="No taps.")


@taps.command("remove")
def remove_tap(name: Annotated[str, typer.Argument(help="The tap's name, as `akili tap list` shows it.")]) -> None:
    """Uninstall a tap. Its connections keep their settings, and their runs say that it is missing."""
    from engine.sources.taps import installing

    try:
        installing.remove_tap(paths.taps(), name)
    except installing.TapError as error:
        raise CommandError(str(error)) from None
    print_result({"name": name}, f"Removed {name}.")
