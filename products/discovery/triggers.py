"""Keeping `Facets` in step with the registry.

A product's status and level change in many places, often for a thousand rows in one statement and with no event for
each. So the database copies them, in the transaction that changes them.
"""

import pgtrigger

from products.registry.models import RUNNING

_COPY = """
    UPDATE discovery_facets
    SET classification = product.classification,
        status = coalesce(CASE WHEN product.lifecycle IN ({running}) THEN newest.health END, product.lifecycle)
    FROM registry_product AS product LEFT JOIN registry_table AS newest ON newest.id = product.table_id
    WHERE product.id = NEW.{product} AND listing_id = NEW.{product};
    RETURN NULL;
"""


def copy_to_facets(*, product: str, on_change_of: tuple[str, ...] = ()) -> pgtrigger.Trigger:
    """A trigger for when these fields change or, with none, for new rows. `product` is the column with its id."""
    return pgtrigger.Trigger(
        name=f"copy_to_facets_by_{product}",
        when=pgtrigger.After,
        operation=pgtrigger.Update if on_change_of else pgtrigger.Insert,
        condition=pgtrigger.AnyChange(*on_change_of) if on_change_of else None,
        func=_COPY.format(product=product, running=", ".join(f"'{each}'" for each in RUNNING)),
    )
