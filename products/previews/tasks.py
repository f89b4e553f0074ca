from datetime import timedelta

from django.utils import timezone

from products.previews.building import build_preview
from products.previews.cleanup import delete_expired
from products.previews.models import Preview
from tenants.background import fair_share, for_each_tenant, periodic
from tenants.jobs import JobKind
from tenants.locks import try_lock


@JobKind(
    lambda: Preview.objects.filter(ended_at=None, expires_at__gt=timezone.now()),
    queue="data",
    share=lambda preview: fair_share(f"drafts of member {preview.made_by_id}"),
    sweep_every=timedelta(minutes=1),
)
def run_preview(preview: Preview) -> None:
    own = Preview.objects.filter(pk=preview.pk)
    with try_lock(preview.files_lock) as is_locked:
        if is_locked and own.exists():  # or else it has just expired, and is being deleted
            build_preview(preview)
    delete_expired(own)


@periodic(timedelta(minutes=1))
def delete_expired_previews() -> None:
    for_each_tenant(lambda: delete_expired(Preview.objects.all()))
