from products.discovery import profiles
from products.registry.copies import ErasureScope, holds_rows


@holds_rows("Profiles")
def erase_profiles(scope: ErasureScope) -> None:
    for table in scope.tables:
        profiles.mark_outdated(table.pk, afresh=True)
