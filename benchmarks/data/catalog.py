"""A generated catalog at the size that the portal is meant for, written straight into the database."""

import itertools
import json
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

from django.db import connection, transaction
from django.utils import timezone

from products.discovery.models import Facets, Label, Listing, Outline, Word
from products.discovery.search.facets import pack_label_ids
from products.discovery.search.indexing import index_words
from products.ingest.sharing import attach_inputs
from products.registry.graph import descendants
from products.registry.models import Product, Table
from products.runs.models import CheckResult, Run
from quality.overview.figures import store_large_scopes
from quality.slas import sensor
from tenants.models import Member, Team
from tests.support.catalog import copy_rows, fill_registry
from tests.support.products import check, product

LEVELS = {"public": 10, "internal": 75, "confidential": 12, "restricted": 3}
CHECKS_IN_A_RUN = 100

# What deploys and runs would have left behind for the generated products, whose ids start at `first`.
DERIVED_ROWS_SQL = """
CREATE TEMP TABLE made ON COMMIT DROP AS SELECT * FROM registry_table WHERE product_id >= {first};
ANALYZE made, runs_run;
UPDATE registry_product SET created_at = now() - interval '60 days' WHERE id >= {first};
UPDATE registry_table SET published_at = now(), row_count = 1,
                          health = CASE WHEN id % 50 = 0 THEN 'degraded' ELSE 'published' END
WHERE product_id >= {first};
INSERT INTO runs_schedule (tenant_id, table_id, type, expression, timezone, day_by_day, zoned_days, windows, consumed,
                           freshness_limit)
SELECT tenant_id, id, 'event', '', 'UTC', false, false, '{{}}', '{{}}', CASE WHEN id % 2 = 0 THEN interval '2 days' END
FROM made;
INSERT INTO quality_declaredquality (tenant_id, version_id, checks, columns, unchecked_columns)
SELECT tenant_id, version_id, CASE WHEN id % 20 = 0 THEN 0 ELSE {checks} END, 2, ARRAY['amount'] FROM made;
INSERT INTO quality_checkfailure (tenant_id, product_id, run_id, check_name, severity, executed_at, follows_pass)
SELECT run.tenant_id, product_id, run.id, 'check_' || 97 - run.id % 97, 'warn', finished_at, true
FROM runs_run run JOIN made ON made.id = table_id;
INSERT INTO serving_readcount (tenant_id, table_id, day, member_id, via, reads)
SELECT run.tenant_id, table_id, finished_at::date, {reader}, 'query', sum(1 + run.id % 50)
FROM runs_run run JOIN made ON made.id = table_id GROUP BY 1, 2, 3;
INSERT INTO quality_link (tenant_id, table_id, upstream_id, since)
SELECT made.tenant_id, table_id, upstream_id, now() - interval '60 days'
FROM registry_binding JOIN made ON made.id = table_id;
INSERT INTO discovery_columnuse (tenant_id, table_id, upstream_id, source, target)
SELECT made.tenant_id, table_id, upstream_id, name.name, name.name
FROM registry_binding JOIN made ON made.id = table_id, unnest(ARRAY['amount', '*']) AS name;
INSERT INTO runs_publication (tenant_id, run_id, table_id, snapshot_id, rows, published_at)
SELECT run.tenant_id, run.id, table_id, run.id, 1, finished_at FROM runs_run run JOIN made ON made.id = table_id;
INSERT INTO quality_monitorcursor (tenant_id, table_id, publication_id)
SELECT made.tenant_id, table_id, max(publication.id)
FROM runs_publication publication JOIN made ON made.id = table_id GROUP BY 1, 2;
INSERT INTO quality_dailyscore (tenant_id, product_id, day, passed, total)
SELECT run.tenant_id, product_id, finished_at::date, count(*) * ({checks} - 1), count(*) * {checks}
FROM runs_run run JOIN made ON made.id = table_id GROUP BY 1, 2, 3;
INSERT INTO quality_score (tenant_id, product_id, passed, total, ages_at)
SELECT tenant_id, product_id, score * 10, 1000, now() + interval '1 day' FROM discovery_listing
WHERE product_id >= {first} AND score IS NOT NULL;
INSERT INTO tenants_event (tenant_id, event_id, type, payload, correlation_id, occurred_at)
SELECT run.tenant_id, gen_random_uuid(), 'run.finished', jsonb_build_object('run_id', run.id), '', finished_at
FROM runs_run run JOIN made ON made.id = table_id;
INSERT INTO tenants_auditentry (tenant_id, at, action, subject_type, subject_id, subject, details, correlation_id)
SELECT run.tenant_id, finished_at, 'run.finished', 'run', run.id, 'Run ' || run.id, '{{}}', ''
FROM runs_run run JOIN made ON made.id = table_id;
INSERT INTO quality_incident (tenant_id, kind, table_id, part, title, detail, url, product_ids, affected, opened_at,
                              acknowledged_at, resolved_at, end_reason)
SELECT tenant_id, 'freshness', id, '', 'It was late', '', '', ARRAY[product_id], 0, now() - interval '2 days',
       now() - interval '47 hours', now() - interval '1 day', 'recovered'
FROM made WHERE id % 20 = 0;
INSERT INTO quality_breach (tenant_id, signal, table_id, part, summary, incident_id, alerts, since, until)
SELECT made.tenant_id, kind, table_id, '', title, incident.id, false, opened_at, resolved_at
FROM quality_incident incident JOIN made ON made.id = table_id
"""


@dataclass(frozen=True)
class Catalog:
    words: list[str]  # commonest first, in Zipf's proportions
    hub: Product  # has 500 consumers, and the whole graph below it
    inner: Product  # lies in the middle of the graph


def make_catalog(admin: Member, *, products: int, graph: int, results: int, quality_only: bool = False) -> Catalog:
    """`quality_only` leaves out the search index and the check results, but not their counts and failures."""
    chance = random.Random(1)
    syllables = [a + b for a in "bcdfghjklmnprstvwz" for b in "aeiou"]
    made_up = ("".join(chance.choices(syllables, k=chance.randint(3, 4))) for _ in range(20_000))
    words = list(dict.fromkeys(made_up))
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def pick(count: int) -> list[str]:
        return chance.choices(words, cum_weights=zipf, k=count)

    teams = [*admin.teams.all(), *Team.objects.bulk_create(Team(slug=f"team-{n}") for n in range(199))]
    names: dict[str, None] = {}
    while len(names) < products:
        names["-".join(pick(chance.randint(2, 3)))] = None
    described = [
        {
            "name": name,
            "domain": f"domain-{chance.randrange(50)}",
            "owner": chance.choice(teams),
            "description": " ".join(pick(15)),
            "classification": chance.choices(list(LEVELS), list(LEVELS.values()))[0] if at >= graph else "internal",
        }
        for at, name in enumerate(names)
    ]
    nodes = list(names)[:graph]
    first = min(500, graph // 4)
    links = {(nodes[0], name) for name in nodes[1 : first + 1]}
    links |= {(nodes[chance.randrange(1, at)], nodes[at]) for at in range(first + 1, graph) for _ in range(2)}

    with transaction.atomic():
        _skip_foreign_key_checks()
        checks, inner = [check("volume", min_rows=1)], nodes[graph // 10]
        named = fill_registry(described, sorted(links), files=product(checks=checks), actor=admin)
        # Its Inputs tab is opened, so its manifests must agree with its bindings.
        inputs = sorted(upstream for upstream, reader in links if reader == inner)
        named[inner].versions.update(files=product(inputs=inputs, checks=checks))
        attach_inputs(Product.objects.get(pk=named[nodes[0]].pk))
        _add_runs(runs=results // CHECKS_IN_A_RUN, tables=[named[name].table_id for name in nodes])
        if quality_only:
            Label.objects.bulk_create(Label(facet="domain", value=name) for name in {p.domain for p in named.values()})
        else:
            _index(list(named.values()), chance, pick)
            _add_results()
        with connection.cursor() as cursor:
            cursor.execute(DERIVED_ROWS_SQL.format(first=named[nodes[0]].pk, checks=CHECKS_IN_A_RUN, reader=admin.pk))
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
    sensor.sweep()
    store_large_scopes()
    made = (Listing.objects.count(), descendants(named[nodes[0]].table).count() + 1, CheckResult.objects.count())
    assert quality_only or all(
        count >= wanted for count, wanted in zip(made, (products, graph, results), strict=True)
    ), made
    return Catalog(words, named[nodes[0]], named[inner])


def _index(products: list[Product], chance: random.Random, pick: Callable[[int], list[str]]) -> None:
    """What `store_listings` writes for one product."""

    @cache
    def label(facet: str, value: str) -> int:
        return Label.objects.get_or_create(facet=facet, value=value)[0].pk

    listings, facets, outlines, vocabulary = [], [], [], set()
    for each in products:
        outline = Outline(tenant_id=None, columns=[["_".join(pick(2)), ""] for _ in range(8)], intents=[])
        tags = sorted({f"tag-{chance.randrange(300)}" for _ in range(2)})
        vector, used = index_words(each, tags, outline)
        vocabulary |= used
        outlines.append((each.pk, json.dumps(outline.columns)))
        stores = chance.sample(["lookup", "timeseries", "analytics", "realtime"], chance.randrange(3))
        score = chance.choice([None, 100, chance.uniform(60, 100)])
        listings.append((each.pk, each.name, each.name.count("-") + 1, each.domain, score, vector))
        single = {"domain": each.domain, "team": each.owner.slug, "archetype": "source"}
        pairs = [*single.items(), *(("tag", tag) for tag in tags), *(("store", store) for store in stores)]
        labels, status = (
            pack_label_ids([label(*pair) for pair in pairs]),
            "published" if each.table_id % 50 else "degraded",
        )
        facets.append((each.pk, *single.values(), tags, stores, labels, status, each.classification))
    with _without_indexes(Listing._meta.db_table):
        copy_rows(Listing(), ["product_id", "name", "name_length", "domain", "score", "words"], listings)
    columns = ["listing_id", "domain", "team", "archetype", "tags", "stores", "labels", "status", "classification"]
    copy_rows(Facets(), columns, facets)
    copy_rows(Outline(intents=[]), ["product_id", "columns"], outlines)
    copy_rows(Word(), ["text"], ([word] for word in vocabulary - set(Word.objects.values_list("text", flat=True))))


def _skip_foreign_key_checks() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica; SET LOCAL maintenance_work_mem = '512MB'")


@contextmanager
def _without_indexes(table: str) -> Iterator[None]:
    """Building an index once is many times quicker than adding to it row by row."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = %s AND indexdef NOT LIKE '%%UNIQUE%%'",
            [table],
        )
        indexes = cursor.fetchall()
        cursor.execute("".join(f"DROP INDEX {name};" for name, _ in indexes))
        yield
        cursor.execute(";".join(definition for _, definition in indexes))


def _add_runs(*, runs: int, tables: list[int]) -> None:
    now = timezone.now()
    some = list(Table.objects.filter(pk__in=tables))
    times = (now - timedelta(days=30) * (1 - number / runs) for number in range(runs))
    copy_rows(
        Run(status="succeeded", trigger="cron", rows=1),
        ["table_id", "version_id", "created_at", "started_at", "finished_at"],
        ((table.pk, table.version_id, at, at, at) for table, at in zip(itertools.cycle(some), times)),
    )


def _add_results() -> None:
    with _without_indexes(CheckResult._meta.db_table), connection.cursor() as cursor:
        cursor.execute(
            """
            INSERT INTO runs_checkresult (tenant_id, run_id, product_id, executed_at, name, type, severity, passed,
                                          summary, message, expected, observed, metadata, sample)
            SELECT run.tenant_id, run.id, product_id, finished_at, 'check_' || n, 'volume', 'warn',
                   (run.id + n) %% 97 > 0, '', '', '', '', '{}', '[]'
            FROM runs_run run JOIN registry_table ON registry_table.id = table_id, generate_series(1, %s) AS n
            """,
            [CHECKS_IN_A_RUN],
        )
