from products.access.actions.clearances import approve_clearance, end_clearance, request_clearance
from products.access.actions.grants import approve_request, deny_request, grant_access, request_access, revoke_grant
from products.access.actions.handover import move_access_to_new_owner, transfer_team_grants
from products.access.actions.levels import apply_access_on_deploy, raise_level, record_owner_change
from products.access.actions.masks import apply_masks_on_deploy
from products.access.actions.reading import (
    may_view_as,
    open_for_run,
    open_table,
    open_tables,
    require_schema,
    sees_everything,
    why_run_denied,
)
from products.access.table_view import TableView

__all__ = [
    "TableView",
    "apply_access_on_deploy",
    "apply_masks_on_deploy",
    "approve_clearance",
    "approve_request",
    "deny_request",
    "end_clearance",
    "grant_access",
    "may_view_as",
    "move_access_to_new_owner",
    "open_for_run",
    "open_table",
    "open_tables",
    "raise_level",
    "record_owner_change",
    "request_access",
    "request_clearance",
    "require_schema",
    "revoke_grant",
    "sees_everything",
    "transfer_team_grants",
    "why_run_denied",
]
