"""akili up: the whole stack on this machine."""

import json
import threading
from typing import TYPE_CHECKING, Annotated

import typer

from portal import paths
from portal.cli.output import AsJson, Failure, say

if TYPE_CHECKING:
    from portal.local.home import Home
    from portal.local.stack import Stack

app = typer.Typer()


@app.command()
def up(
    demo: Annotated[bool, typer.Option("--demo", help="Deploy the example products, and run them.")] = False,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: the last one used, or 8000.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run the portal, its workers, PostgreSQL and Redis on this machine, until Ctrl-C."""
    from portal.local.demo import load_demo
    from portal.local.errors import CannotStart
    from portal.local.home import Home
    from portal.local.stack import run_stack

    home = Home(paths.home())

    def ready(stack: "Stack") -> None:
        _welcome(stack, home, as_json=as_json)
        if demo:
            threading.Thread(target=load_demo, args=(stack, home), daemon=True).start()

    try:
        run_stack(home, port=port, on_ready=ready)
    except (CannotStart, OSError) as error:
        raise Failure(str(error)) from error


def _welcome(stack: "Stack", home: "Home", *, as_json: bool) -> None:
    from portal.local.home import FIRST_ADMIN

    if as_json:
        say(json.dumps({"url": stack.url, "email": FIRST_ADMIN, "password_file": str(home.first_password)}))
        return
    password = f"in {home.first_password}, unless you changed it"
    if stack.first_start and home.first_password.exists():
        password = home.first_password.read_text().strip()
    say(f"\n  Akili Portal is running at {stack.url}\n", color="green")
    say(f"  Sign in as  {FIRST_ADMIN}\n  Password    {password}\n")
    say("  The akili command is signed in already. Ctrl-C stops everything.\n")
