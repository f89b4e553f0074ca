"""Search, pages and API lists, with 100,000 products, a 10,000-node lineage graph and 10M check results.

Each is timed over HTTP on a running stack. The peer of search is what one would write first: one SQL query that
blends full-text rank, trigram likeness and score, timed bare, with no page around it.
"""

import itertools
from collections.abc import Callable, Sequence

import django
import urllib3

from benchmarks.harness import Row, Timing, measure, options, report, stack

REQUESTS = 8  # for each --repeat

BLENDED_TABLE = """
CREATE TABLE blended AS
SELECT listing.name, score,
       setweight(to_tsvector('english', replace(listing.name, '-', ' ')), 'A')
       || setweight(to_tsvector('english', translate(columns::text, '_', ' ')), 'B')
       || setweight(to_tsvector('english', description), 'C') AS words
FROM discovery_listing listing JOIN discovery_outline USING (product_id) JOIN registry_product ON id = product_id;
CREATE INDEX ON blended USING gin (words);
CREATE INDEX ON blended USING gin (name gin_trgm_ops);
ANALYZE blended
"""
BLENDED_QUERY = """
SELECT name, count(*) OVER () FROM blended
WHERE words @@ to_tsquery('english', %(word)s || ':*') OR name %% %(word)s
ORDER BY ts_rank_cd(words, to_tsquery('english', %(word)s || ':*')) + similarity(name, %(word)s)
         + coalesce(score, 90) / 1000 DESC
LIMIT 20
"""


def main() -> None:
    given = options(__doc__)
    with stack() as (running, client):
        django.setup()
        from django.conf import settings
        from django.db import connection

        from benchmarks.data.catalog import make_catalog
        from products.discovery.search import finding
        from tenants.models import Member, Tenant
        from tenants.scoping import in_tenant
        from tests.support.web import signed_in

        with in_tenant(Tenant.objects.get()):
            admin = Member.objects.get()
            sizes = {"products": 100_000, "graph": 10_000, "results": 10_000_000}
            catalog = make_catalog(admin, **{name: int(size * given.scale) for name, size in sizes.items()})
            session = signed_in(admin).cookies[settings.SESSION_COOKIE_NAME]
        browser = urllib3.PoolManager(headers={"Cookie": f"{session.key}={session.value}"})

        def page(address: str) -> None:
            response = browser.request("GET", running.url + address, redirect=False)
            assert response.status == 200, (address, response.status)

        def timed(ask: Callable[[str], object], arguments: Sequence[str]) -> Timing:
            for argument in [*arguments, *arguments, *arguments][:6]:  # each web process loads what it needs
                ask(argument)
            each = itertools.cycle(arguments)
            return measure(lambda: ask(next(each)), repeat=REQUESTS * given.repeat)

        def search(text: str) -> int:
            return client.send("GET", "/products", query={"q": text}).json()["pagination"]["total_count"]

        def search_alone(text: str) -> None:
            with in_tenant(admin.tenant):
                finding.search(admin, finding.Criteria(q=text))

        def blended(word: str) -> int:
            with connection.cursor() as cursor:
                cursor.execute(BLENDED_QUERY, {"word": word})
                return cursor.fetchone()[1]

        with connection.cursor() as cursor:
            cursor.execute(BLENDED_TABLE)
        common, middling = catalog.words[15:30], catalog.words[200:215]
        for word in common:  # the two differ only by hidden schemas, and by names that merely look alike
            assert 0.85 < search(word) / blended(word) <= 1, word
        share = sum(map(search, common)) / len(common) / search("")
        queries = {
            "rare": catalog.words[5_000:5_015],
            "prefix": [word[:4] for word in middling],
            "typo": [word[0] + word[2] + word[1] + word[3:] for word in middling],
            "two words": [f"{one} {other}" for one, other in zip(common, middling, strict=True)],
        }
        hub, inner = catalog.hub.get_absolute_url(), catalog.inner.get_absolute_url()
        pages = {
            "home": ["/"],
            "browse": ["/products"],
            "search page, common word": [f"/products?q={word}" for word in common],
            "facets of a common word (loaded after the hits)": [f"/search/facets?q={word}" for word in common],
            "facets of everything (loaded after the hits)": ["/search/facets"],
            "domain": ["/domains/domain-1"],
            "team": ["/teams/team-1/products"],
            "product with 500 consumers": [hub],
            "lineage, top of the graph": [f"{hub}/lineage"],
            "lineage, middle of the graph": [f"{inner}/lineage"],
            "a product's runs": [f"{inner}/runs"],
            "a product's quality": [f"{inner}/quality"],
            "all runs": ["/runs"],
            "quality dashboard": ["/quality"],
            "my access": ["/my-access"],
        }
        lists = ["/products", *(f"/products/{catalog.inner.name}/{part}" for part in ("runs", "quality"))]
        rows = [
            Row("an empty signed-in page", timed(page, ["/tokens"]), p95=True),
            Row(f"search: common (in {share:.0%} of products)", timed(search, common), target="50 ms", p95=True),
            Row(
                "the same, with no HTTP",
                timed(search_alone, common),
                "blended SQL",
                timed(blended, common),
                target="4x",
                p95=True,
            ),
            *(
                Row(f"search: {kind}", timed(search, texts), target="50 ms", p95=True)
                for kind, texts in queries.items()
            ),
            *(Row(name, timed(page, addresses), target="100 ms", p95=True) for name, addresses in pages.items()),
            *(Row(f"GET {path}", timed(client.get, [path]), target="100 ms", p95=True) for path in lists),
        ]
        connection.close()
    report("The portal, p95", rows)


if __name__ == "__main__":
    main()
