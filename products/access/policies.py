"""Which columns are masked, and which rows and columns each reader's grants open."""

from uuid import UUID

from django.utils.crypto import salted_hmac

from engine.manifests.models.output import Mask
from engine.policy import Policy, Scope
from products.access.models import Reader
from products.access.queries import grants_held_by, reads_without_grant, teams_of
from products.registry.models import Table


def masks_of(table: Table) -> dict[str, Mask]:
    """The masks in force, by column. Those of the newest major hold for the older ones too."""
    output, product = table.definition.output, table.product
    later = product.table.definition.output.masks if product.table_id != table.pk and product.table else {}
    return {name: mask for name, mask in later.items() if name in output.names} | output.masks


def scopes_of(reader: Reader, table: Table, masked: tuple[str, ...]) -> list[Scope]:
    """A scope for each way in which the reader may read the table. `masked` are its masked columns."""
    product = table.product
    own = masked if masked and product.owner_id in teams_of(reader) else ()
    scopes = [Scope(own)] if reads_without_grant(reader, product) else []
    if not scopes or own != masked:
        granted = grants_held_by(reader).filter(product=product).values_list("unmask", "row_filter")
        scopes += [Scope((*own, *unmask), row_filter) for unmask, row_filter in granted]
    return scopes


def unmasked_for(reader: Reader, table: Table) -> set[str]:
    """The masked columns that the reader sees unmasked, on any row."""
    masked = tuple(masks_of(table))
    return {name for scope in scopes_of(reader, table, masked) for name in scope.unmask if name in masked}


def policy_for(reader: Reader, table: Table) -> Policy | None:
    """None if the reader may not read the table."""
    masks = masks_of(table)
    scopes = scopes_of(reader, table, tuple(masks))
    return Policy.of(masks, scopes, hash_key=hash_key(table.tenant_id)) if scopes else None


def hash_key(tenant_id: UUID) -> str:
    return salted_hmac("column masks", str(tenant_id), algorithm="sha256").hexdigest()[:32]
