from collections.abc import Mapping, Sequence
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from engine.manifests import Files
from products.previews.cleanup import expire
from products.previews.models import Preview
from products.previews.queries import digest_of_folders
from products.previews.steps import Seeds, check_edits
from products.previews.tasks import run_preview
from products.registry.models import Product
from tenants.models import Member

KEPT_FOR_A_MEMBER = 20
KEPT_WITH_SAMPLES = timedelta(hours=1)


def request_preview(
    folders: Sequence[Files],
    *,
    actor: Member,
    origin: str = "",
    editing: Product | None = None,
    samples: Mapping[str, str] | None = None,
    seeds: Sequence[Seeds] = (),
) -> Preview:
    """Queue a preview for a worker. An unfinished one from the same `origin` stops. `seeds` are by folder."""
    edited = check_edits(folders, seeds, actor=actor, editing=editing)
    own = Preview.objects.filter(made_by=actor)
    with transaction.atomic():
        if origin:
            expire(own.filter(origin=origin, ended_at=None))
        expire(own.filter(pk__in=own.order_by("-made_at")[KEPT_FOR_A_MEMBER - 1 :]))
        preview = Preview.objects.create(
            folders=[dict(folders[each.position]) for each in edited],
            seeds=[dict(seeds[each.position]) for each in edited if seeds],
            digest=digest_of_folders(folders),
            origin=origin,
            editing=editing,
            samples=dict(samples or {}),
            made_by=actor,
            expires_at=timezone.now() + (KEPT_WITH_SAMPLES if samples else settings.PREVIEW_KEPT),
        )
    run_preview.wake(preview.pk)
    return preview
