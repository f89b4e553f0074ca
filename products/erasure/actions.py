import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from django.db import transaction
from django.utils import timezone

from engine.hashed_keys import digest_of
from products.erasure.events import ErasureRequested
from products.erasure.models import Erasure, Step
from products.erasure.planning import Plan, make_plan
from products.erasure.reports import ErasurePreview, preview_of
from products.erasure.tasks import advance_erasure
from products.ingest.models import Suppression
from products.ingest.suppression import hashed_keys, tenant_secret
from products.registry.models import Product
from tenants.errors import Conflict, Forbidden, Invalid
from tenants.locks import lock_until_commit
from tenants.models import Member
from tenants.outbox import record_event
from tenants.roles import can_develop, require_developer

MAX_KEY_LENGTH = 1000
MAX_REASON_LENGTH = 1000


@dataclass(frozen=True)
class Key:
    column: str
    value: str = field(repr=False)
    inputs: Mapping[str, str] = field(default_factory=dict)  # by input id, the column that has it


def preview(product: Product, key: Key, *, actor: Member) -> ErasurePreview:
    plan, suppression = _prepare(product, key, actor)
    return preview_of(plan, hashed_keys([suppression]), reader=actor)


def request_erasure(product: Product, key: Key, *, reason: str, confirm: Collection[str], actor: Member) -> Erasure:
    """Later loads leave the key out from now on. Asking again while it is under way only adds confirmations."""
    plan, wanted = _prepare(product, key, actor)
    if not reason.strip() or "\0" in reason or len(reason) > MAX_REASON_LENGTH:
        raise Invalid(f"Give a reason of at most {MAX_REASON_LENGTH:,} characters.", field="reason")
    _require_consent(plan, confirm, actor)
    with transaction.atomic():
        lock_until_commit("erasures")
        described = {"length": wanted.length, "is_integer": wanted.is_integer}
        suppression, _ = product.suppressions.get_or_create(
            column=wanted.column, digest=wanted.digest, defaults=described
        )
        suppression.save_fields(expressions=suppression.expressions | plan.expressions)
        asked = {"product": product, "reason": hashed_keys([suppression]).redact(reason.strip()), "requested_by": actor}
        erasure, _ = Erasure.objects.get_or_create(suppression=suppression, finished_at=None, defaults=asked)
        if erasure.step != Step.LAKE and not key.inputs.items() <= erasure.stated_inputs.items():
            raise Conflict(f"Erasure {erasure.pk} of this key is past its inputs. Ask again once it has ended.")
        erasure.save_fields(
            stated_inputs=erasure.stated_inputs | dict(key.inputs),
            confirmed=sorted({*erasure.confirmed, *plan.to_confirm}),
            due_at=timezone.now(),
        )
        record_event(ErasureRequested(confirmed=plan.to_confirm), subject=erasure, actor=actor)
        advance_erasure.wake(erasure.tenant_id)
    return erasure


def _prepare(product: Product, key: Key, actor: Member) -> tuple[Plan, Suppression]:
    """No message quotes the value, or a column that was not found, which may be the value given in the wrong place."""
    require_developer(actor, product.owner)
    plan, text = make_plan(product, key.column, key.inputs), key.value
    if not text.strip() or len(text) > MAX_KEY_LENGTH:
        raise Invalid(f"Give the key a value of at most {MAX_KEY_LENGTH:,} characters.", field="key")
    if plan.is_integer:
        if not re.fullmatch(r"\s*[-+]?[0-9]+\s*", text):
            raise Invalid(f"{key.column} is an integer, and the value is not one.", field="key")
        text = str(int(text))
    digest = digest_of(text, tenant_secret())
    return plan, Suppression(column=key.column, digest=digest, length=len(text), is_integer=plan.is_integer)


def _require_consent(plan: Plan, confirm: Collection[str], actor: Member) -> None:
    """The source's team may take a person out of any product below. It may not drop another team's history."""
    for each in plan.tables:
        if each.is_lost and not can_develop(actor, each.table.product.owner):
            raise Forbidden(
                f"The key cannot be followed into {each.name}, whose history would be dropped. "
                f"Only an admin, or a developer in {each.table.product.owner} too, may confirm that."
            )
    if missing := [name for name in plan.to_confirm if name not in confirm]:
        message = f"The key cannot be followed into {', '.join(missing)}. See the dry run, and confirm."
        raise Conflict(message, code="confirmation_needed", to_confirm=plan.to_confirm)
