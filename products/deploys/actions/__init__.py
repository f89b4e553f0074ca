from products.deploys.actions.approvals import approve, reject
from products.deploys.actions.lifecycle import deprecate, pause, reinstate, resume, retire
from products.deploys.actions.plans import (
    deploy,
    lowest_versions,
    make_plan,
    plan_registered,
    plan_restore,
    register,
    request_clearances,
    validate,
)
from products.deploys.actions.renames import plan_input_settings, plan_renames

__all__ = [
    "approve",
    "deploy",
    "deprecate",
    "lowest_versions",
    "make_plan",
    "pause",
    "plan_input_settings",
    "plan_registered",
    "plan_renames",
    "plan_restore",
    "register",
    "reinstate",
    "reject",
    "request_clearances",
    "resume",
    "retire",
    "validate",
]
