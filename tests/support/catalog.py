"""Thousands of products at once, written straight into the registry's tables."""

from django.db import connection

from products.registry.models import Binding, Product, Table, Version
from tenants.models import Team


def fill_registry(described, links, *, files, actor):
    """One product for each dict of Product's fields, all with the same files, and an input for each pair of names."""
    usual = {"domain": "sales", "classification": "internal", "lifecycle": "live", "owner": Team.objects.first()}

    def create(model, rows):
        return model.objects.bulk_create(rows, batch_size=5_000)

    products = create(Product, (Product(**usual | fields) for fields in described))
    versions = create(
        Version, (Version(product=each, number="1.0.0", files=files, deployed_by=actor) for each in products)
    )
    tables = create(Table, (Table(product=each.product, major=1, version=each) for each in versions))
    for table in tables:
        table.product.table = table
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE registry_product SET table_id = made.id FROM unnest(%s::bigint[], %s::bigint[]) AS made (product_id, id)"
            " WHERE registry_product.id = made.product_id",
            [[each.product_id for each in tables], [each.pk for each in tables]],
        )
    named = {each.name: each for each in products}
    create(
        Binding,
        (
            Binding(
                table=named[reader].table,
                name=name,
                upstream=named[name].table,
                version_range="^1.0.0",
                fallback="fail",
            )
            for name, reader in links
        ),
    )
    return named
