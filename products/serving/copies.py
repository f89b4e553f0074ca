import re

from django.db.models import Q

from products.registry.copies import ErasureScope, holds_rows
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


@holds_rows("Errors of downloads")
def erase_download_errors(scope: ErasureScope) -> None:
    forget_failures(Member.objects.all())
