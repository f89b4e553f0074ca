import re
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import Q

from engine.stores import StoreError
from engine.stores.realtime.server_files import rewrite_files
from products.registry.copies import CopyRemains, ErasureScope, holds_rows
from products.serving.downloads import forget_failures
from products.serving.models import RecentQuery, SavedQuery
from tenants.models import Member


@holds_rows("Saved queries and the workbench's history")
def erase_from_queries(scope: ErasureScope) -> None:
    saved = SavedQuery.objects.filter(products__in=scope.products)
    if scope.keys.are_integers:  # any other query may well have the same number for another purpose
        saved = saved.filter(sql__iregex="|".join(map(re.escape, scope.columns)))
    for field in ("sql", "title"):
        scope.redact(SavedQuery.objects.filter(pk__in=saved.values("pk")), field)
    naming = Q(sql__iregex="|".join(product.name.replace("-", "[-_]") for product in scope.products))
    for query in RecentQuery.objects.filter(naming):
        if "'" in query.sql or scope.keys.are_in(query.sql):  # any quoted text may be their name
            query.delete()


@holds_rows("Errors of downloads, and Redis's own files")
def erase_from_redis(scope: ErasureScope) -> None:
    forget_failures(Member.objects.all())
    for url in {urlsplit(each).netloc: each for each in (settings.REDIS_URL, settings.REALTIME_URL)}.values():
        try:
            rewrite_files(url)
        except StoreError as error:
            raise CopyRemains(str(error)) from None
