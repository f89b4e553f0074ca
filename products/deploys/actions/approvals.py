"""Deciding on a deployment that waits for a second person."""

from django.db import transaction
from django.utils import timezone

from products.deploys.actions.lifecycle import clean_note
from products.deploys.approvers import approvals_asked_of, require_sight_of_plan
from products.deploys.deployment import PLAN_MAX_AGE, execute_deployment, finish
from products.deploys.events import DeploymentApproved, DeploymentRejected
from products.deploys.models import Deployment
from tenants.errors import Conflict, Forbidden
from tenants.models import Member
from tenants.outbox import record_event

Status = Deployment.Status


@transaction.atomic
def approve(deployment: Deployment, *, actor: Member) -> None:
    """Approve for each of the actor's teams. With the last approval, a worker deploys the plan if it still holds."""
    asked = approvals_asked_of(actor).filter(deployment=deployment)
    if not asked.exists():
        raise Forbidden("Only another person, who is a developer in the team or an admin, may approve a deploy.")
    require_sight_of_plan(actor, deployment)
    _lock_waiting(deployment)
    if not (teams := list(asked.filter(given_by=None).values_list("team__slug", flat=True))):
        raise Conflict("Your teams have approved it already. It waits for another.", code="already_approved")
    asked.filter(given_by=None).update(given_by=actor, given_at=timezone.now())
    record_event(DeploymentApproved(teams=teams), subject=deployment, actor=actor)
    if not deployment.approvals.filter(given_by=None).exists():
        deployment.save_fields(status=Status.QUEUED)
        execute_deployment.wake(deployment.pk)


@transaction.atomic
def reject(deployment: Deployment, *, actor: Member, reason: str = "") -> None:
    """Anyone who was asked may reject it, and its author may withdraw it."""
    is_author = deployment.plan.made_by_id == actor.pk
    if not (is_author or approvals_asked_of(actor).filter(deployment=deployment).exists()):
        raise Forbidden("Only its author, a developer in the team or an admin may reject a deploy.")
    _lock_waiting(deployment)
    sentence = f"{actor} {'withdrew' if is_author else 'rejected'} it. {clean_note(reason, 'reason')}".strip()
    deployment.save_fields(status=Status.REJECTED, error=sentence, ended_at=timezone.now())
    record_event(DeploymentRejected(), subject=deployment, actor=actor)


@transaction.atomic
def expire_unapproved() -> None:
    old = Deployment.objects.filter(status=Status.AWAITING_APPROVAL, plan__made_at__lt=timezone.now() - PLAN_MAX_AGE)
    for deployment in old.select_for_update(of=["self"]):
        finish(deployment, error="It was not approved within a day. Plan again.")


def _lock_waiting(deployment: Deployment) -> None:
    # A worker holds no lock on a row that waits, so the filter also keeps this from waiting for one.
    waiting = Deployment.objects.filter(pk=deployment.pk, status=Status.AWAITING_APPROVAL)
    if not waiting.select_for_update().values_list("pk"):
        raise Conflict("This deploy does not wait for approval, so nothing was changed.", code="not_awaiting_approval")
