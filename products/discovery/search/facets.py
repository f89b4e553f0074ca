"""How the hits of a search divide by domain, team, tag and the rest."""

from collections import defaultdict
from dataclasses import dataclass

from django.db import connection
from django.db.models import F, QuerySet

from products.access.queries import read_by
from products.discovery.models import Listing
from products.registry.queries import status_of
from tenants.models import Member

FACETS = ("domain", "team", "tag", "status", "classification", "archetype", "store")
MOST_VALUES = 40

_COUNTS = """
WITH hit AS MATERIALIZED ({hits}), counted (facet, value, hits) AS (
    SELECT 'domain', domain, count(*) FROM hit GROUP BY 2
    UNION ALL SELECT 'team', team, count(*) FROM hit GROUP BY 2
    UNION ALL SELECT 'tag', tag, count(*) FROM (SELECT unnest(tags) AS tag FROM hit) tagged GROUP BY 2
    UNION ALL SELECT 'status', status, count(*) FROM hit GROUP BY 2
    UNION ALL SELECT 'classification', classification, count(*) FROM hit GROUP BY 2
    UNION ALL SELECT 'archetype', archetype, count(*) FROM hit GROUP BY 2
    UNION ALL SELECT 'store', store, count(*) FROM (SELECT unnest(stores) AS store FROM hit) stored GROUP BY 2
    UNION ALL SELECT 'readable', 'true', count(*) FROM hit WHERE may_read
)
SELECT facet, value, hits
FROM (SELECT *, row_number() OVER (PARTITION BY facet ORDER BY hits DESC, value) AS place FROM counted) placed
WHERE place <= %s
ORDER BY place
"""


@dataclass(frozen=True)
class Count:
    value: str
    hits: int


def count_facets(member: Member, hits: QuerySet[Listing]) -> dict[str, list[Count]]:
    """The commonest values of each facet, and under `readable` how many hits the member may read."""
    counts: dict[str, list[Count]] = defaultdict(list)
    if hits.query.is_empty():
        return counts
    sql, parameters = hits.values(
        "domain",
        "tags",
        "archetype",
        "stores",
        team=F("product__owner__slug"),
        classification=F("product__classification"),
        status=status_of("product__"),
        may_read=read_by(member, "product__"),
    ).query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(_COUNTS.format(hits=sql), [*parameters, MOST_VALUES])
        for facet, value, count in cursor:
            counts[facet].append(Count(value, count))
    return counts
