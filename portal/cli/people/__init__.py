"""akili tenant, team, member, token, grant, clearance, audit and handover."""

from portal.cli.commands import Commands
from portal.cli.people import audit, clearances, grants, handover, members, teams, tenants, tokens

app = Commands()
app.add_typer(tenants.app, name="tenant")
app.add_typer(teams.app, name="team")
app.add_typer(members.app, name="member")
app.add_typer(tokens.app, name="token")
app.add_typer(grants.app, name="grant")
app.add_typer(clearances.app, name="clearance")
app.command()(audit.audit)
app.command()(handover.handover)
