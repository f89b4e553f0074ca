"""Reviewing deploys that wait for a second person."""

from typing import Annotated

import typer

from portal.cli import plans
from portal.cli.client import Client, route
from portal.cli.commands import Commands
from portal.cli.deploy import follow_deployment
from portal.cli.output import echo, print_result, print_table

app = Commands()
approvals = app.group("approvals", "Review deploys that wait for a second person.")

DeploymentId = Annotated[str, typer.Argument(metavar="DEPLOYMENT", help="Its id, from akili approvals list.")]


@approvals.command("list")
def list_waiting() -> None:
    """List your own, and those that you may approve."""
    print_result(waiting := list(Client().each("/approvals")))
    rows = (
        [each["id"], ", ".join(plans.changed(each)), each["requested_by"], plans.waiting_for(each)] for each in waiting
    )
    print_table(["id", "products", "requested_by", "waits_for"], rows, empty="No deploy is waiting.")


@approvals.command()
def show(deployment: DeploymentId) -> None:
    """Show the plan that approving would deploy, with every changed line."""
    client, path = Client(), route("deployments", deployment)
    found, plan = client.get(path), client.get(f"{path}/plan")
    print_result({**found, "plan": plan})
    plans.print_plan(plan, diffs=True, new_files=True)
    if found["overrides"] and plan["verdict"] == "needs_force":
        echo(f"{found['requested_by']} chose to go ahead in spite of the errors above.", color="red")
    echo(f"Asked for by {found['requested_by']}. Status: {found['status'].replace('_', ' ')}.")


@approvals.command()
def approve(deployment: DeploymentId) -> None:
    """Approve a deploy, and wait until it is live if no other team has to."""
    client = Client()
    follow_deployment(client, client.post(route("deployments", deployment, "approve")), wait_for_approval=False)


@approvals.command()
def reject(deployment: DeploymentId, reason: Annotated[str, typer.Option(help="Shown to its author.")] = "") -> None:
    """Reject a deploy, or withdraw your own."""
    ended = Client().post(route("deployments", deployment, "reject"), {"reason": reason})
    print_result(ended, f"Nothing was deployed. {ended['error']}")
