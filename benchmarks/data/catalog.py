"""A generated catalog at the size that the portal is meant for, written straight into the database."""

import itertools
import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from django.db import connection, transaction
from django.utils import timezone

from products.discovery.models import Listing, Outline, Word
from products.discovery.search.indexing import index_words
from products.registry.models import Product, Table
from products.runs.models import CheckResult, Run
from tenants.models import Member, Team
from tests.support.catalog import copy_rows, fill_registry
from tests.support.products import check, product

LEVELS = {"public": 10, "internal": 75, "confidential": 12, "restricted": 3}
CHECKS_IN_A_RUN = 100


@dataclass(frozen=True)
class Catalog:
    words: list[str]  # commonest first, in Zipf's proportions
    hub: Product  # has 500 consumers, and the whole graph below it
    inner: Product  # lies in the middle of the graph


def make_catalog(admin: Member, *, products: int, graph: int, results: int) -> Catalog:
    chance = random.Random(1)
    syllables = [a + b for a in "bcdfghjklmnprstvwz" for b in "aeiou"]
    made_up = ("".join(chance.choices(syllables, k=chance.randint(3, 4))) for _ in range(20_000))
    words = list(dict.fromkeys(made_up))
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def pick(count: int) -> list[str]:
        return chance.choices(words, cum_weights=zipf, k=count)

    teams = [*Team.objects.all(), *Team.objects.bulk_create(Team(slug=f"team-{n}") for n in range(199))]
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
        named = fill_registry(
            described, sorted(links), files=product(checks=[check("volume", min_rows=1)]), actor=admin
        )
        listings, outlines, vocabulary = [], [], set()
        for each in named.values():
            outline = Outline(tenant_id=None, columns=[["_".join(pick(2)), ""] for _ in range(8)], intents=[])
            tags = sorted({f"tag-{chance.randrange(300)}" for _ in range(2)})
            vector, used = index_words(each, tags, outline)
            vocabulary |= used
            outlines.append((each.pk, json.dumps(outline.columns)))
            stores = chance.sample(["lookup", "timeseries", "analytics", "realtime"], chance.randrange(3))
            score = chance.choice([None, 100, chance.uniform(60, 100)])
            listings.append((each.pk, each.name, each.name.count("-") + 1, each.domain, tags, stores, score, vector))
        with _without_indexes(Listing._meta.db_table):
            columns = ["product_id", "name", "name_length", "domain", "tags", "stores", "score", "words"]
            copy_rows(Listing(archetype="source"), columns, listings)
        copy_rows(Outline(intents=[]), ["product_id", "columns"], outlines)
        copy_rows(Word(), ["text"], ([word] for word in vocabulary))
        _add_history(runs=results // CHECKS_IN_A_RUN, tables=[named[name].table_id for name in nodes])
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
    return Catalog(words, named[nodes[0]], named[nodes[graph // 10]])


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


def _add_history(*, runs: int, tables: list[int]) -> None:
    now = timezone.now()
    some = list(Table.objects.filter(pk__in=tables))
    times = (now - timedelta(days=30) * (1 - number / runs) for number in range(runs))
    copy_rows(
        Run(status="succeeded", trigger="cron", rows=1),
        ["table_id", "version_id", "created_at", "started_at", "finished_at"],
        ((table.pk, table.version_id, at, at, at) for table, at in zip(itertools.cycle(some), times)),
    )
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
