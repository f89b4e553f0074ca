"""Keeping `Facets` in step with the registry.

A product's status and level change in many places, often for a thousand rows in one statement and with no event for
each. So the database copies them, in the transaction that changes them.
"""

import pgtrigger

from products.registry.models import RUNNING

_STATUS = "coalesce(CASE WHEN product.lifecycle IN ({}) THEN newest.health END, product.lifecycle)".format(
    ", ".join(f"'{each}'" for each in RUNNING)
)

# The plan is kept from the first call. With an array it is the same, by index, for one row as for thousands.
_COPY = f"""
    UPDATE discovery_facets AS facets SET status = {_STATUS}, classification = product.classification
    FROM registry_product AS product LEFT JOIN registry_table AS newest ON newest.id = product.table_id
    WHERE product.id = ANY(ARRAY(SELECT {{product}} FROM written)) AND listing_id = product.id
      AND (facets.status, facets.classification) <> ({_STATUS}, product.classification);
    RETURN NULL;
"""


def copy_to_facets(operation: pgtrigger.Operation, *, product: str) -> pgtrigger.Trigger:
    """A trigger for after each such statement. `product` is the column that has the product's id."""
    return pgtrigger.Trigger(
        name=f"copy_to_facets_by_{product}",
        level=pgtrigger.Statement,
        when=pgtrigger.After,
        operation=operation,
        referencing=pgtrigger.Referencing(new="written"),
        func=_COPY.format(product=product),
    )
