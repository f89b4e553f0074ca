from products.access.actions.grants import end
from products.access.actions.levels import follow_connection
from products.access.models import Grant
from products.access.queries import open_grants
from products.connections.models import Connection
from tenants.errors import Conflict
from tenants.models import Event
from tenants.outbox import consumer


@consumer("access.connection", "connection.updated", at_once=True)
def raise_what_a_connection_feeds(event: Event) -> None:
    follow_connection(Connection.objects.get(name=event.payload["connection"]), actor=event.actor)


@consumer("access.team", "team.deleted", at_once=True)
def keep_a_team_that_a_connection_lists(event: Event) -> None:
    """Were it the last on the list, deleting it would open the connection to every team."""
    if connection := Connection.objects.filter(teams__slug=event.payload["team"]).first():
        raise Conflict(f"{event.payload['team']} cannot be deleted while {connection} lists it.", code="in_use")


@consumer("access.member", "member.removed", at_once=True)
def revoke_what_a_member_held(event: Event) -> None:
    """So that being added again brings no old grant back."""
    for grant in open_grants().filter(member__user__email=event.payload["email"]):
        end(grant, Grant.State.REVOKED, note="The member was removed.", actor=event.actor)
