from tenants.actions.members import Added, accept_invitation, add_member, change_member, invite_again, remove_member
from tenants.actions.signing_in import make_reset_link
from tenants.actions.teams import change_team, create_team, delete_team
from tenants.actions.tenants import create_tenant, found_installation, operator_in, set_tenant_state
from tenants.actions.tokens import create_token, issue_token, revoke_token

__all__ = [
    "Added",
    "accept_invitation",
    "add_member",
    "change_member",
    "change_team",
    "create_team",
    "create_tenant",
    "create_token",
    "delete_team",
    "found_installation",
    "invite_again",
    "issue_token",
    "make_reset_link",
    "operator_in",
    "remove_member",
    "revoke_token",
    "set_tenant_state",
]
