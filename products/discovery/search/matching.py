"""Which listings match some terms, and in which tier, as SQL."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import connection
from django.db.models import BooleanField, Case, F, Func, Q, QuerySet, Value, When

from products.discovery.models import Listing
from products.discovery.search.terms import Term
from products.discovery.search.words import OPEN_PLACES, Place, joined, lexeme, split
from products.registry.models import Product

# A hit's tier is the sum, over the terms, of the best of these that each earns.
IN_NAME, BEGINS_NAME, IN_LABEL, IN_COLUMN, IN_TEXT, BEGINS_OTHER = 12, 9, 7, 5, 4, 2
# Added for each term, when the terms together spell a tag, an owner, an intent or a column.
TYPED_AS_IDENTIFIER, SPELLS_IDENTIFIER = 8, 2
# In place of that sum.
WHOLE_NAME, EXACT_NAME, EXACT_FULL_NAME = 1_000, 2_000, 3_000

MOST_COUNTED = 2_000  # hits beyond the start of a page, where they need not all be ranked

Sql = tuple[str, list[str | int]]


class _Has(Func):
    template = "(%(expressions)s::tsquery)"
    arg_joiner = " @@ "
    output_field = BooleanField()


@dataclass(frozen=True)
class Best:
    ids: list[int]  # one page of them
    total: int
    total_is_minimum: bool = False


@dataclass(frozen=True)
class Matcher:
    text: str
    terms: Sequence[Term]
    hidden: QuerySet[Product]  # those whose schema this member may not see, and so may not match on
    every_term: bool = True

    def narrow(self, listings: QuerySet[Listing]) -> QuerySet[Listing]:
        return listings.filter(self._found_in(list(Place))).filter(~self._is_hidden | self._found_in(OPEN_PLACES))

    def best(self, listings: QuerySet[Listing], *, start: int, limit: int) -> Best:
        hits = self.narrow(listings)
        if len(split(self.text)) == 1:
            # A name with the word outranks all else. If such names fill the page, the rest need not be read.
            named = listings.filter(_Has(F("words"), Value(self.terms[0].begun([Place.NAME]))))
            if len(rows := self._ranked(named, F("words"), start, limit)) == limit:
                total = _count(hits, at_most=(enough := start + MOST_COUNTED))
                return Best([pk for pk, _ in rows], total, total_is_minimum=total == enough)
        open_words = Func("words", template="ts_filter(%(expressions)s, '{a}')")
        rows = self._ranked(hits, Case(When(self._is_hidden, then=open_words), default="words"), start, limit)
        return Best([pk for pk, _ in rows], rows[0][1] if rows else start and hits.count())

    def _ranked(self, hits: QuerySet[Listing], seen: F | Case, start: int, limit: int) -> list[tuple[int, int]]:
        """Ids, each beside the count of all. `seen` is the words that a hit is judged by."""
        columns = hits.values("product_id", "name", "domain", "name_length", "standing", seen=seen)
        sql, parameters = columns.query.sql_with_params()
        tier, tier_parameters = self._tier()
        with connection.cursor() as cursor:
            # OFFSET 0 has `seen` worked out once for a hit, not once for each mention of it in the tier.
            cursor.execute(
                f"SELECT product_id, count(*) OVER () FROM ("
                f" SELECT product_id, name, standing, {tier} AS tier FROM ({sql} OFFSET 0) hit OFFSET 0"
                f") tiered ORDER BY tier DESC, standing DESC, name, product_id OFFSET %s LIMIT %s",
                [*tier_parameters, *parameters, start, limit],
            )
            return list(cursor.fetchall())

    def _found_in(self, places: Sequence[Place]) -> Q:
        terms = (" & " if self.every_term else " | ").join(f"({term.begun(places)})" for term in self.terms)
        return Q(_Has(F("words"), Value(f"({terms}) | {lexeme(Place.NAME, self._as_one_word)}")))

    def _tier(self) -> Sql:
        parameters: list[str | int] = []

        def given(value: str) -> str:
            parameters.append(value)
            return "%s"

        def has(tsquery: str) -> str:
            return f"seen @@ {given(tsquery)}::tsquery"

        typed = self.text.strip().lower()
        domain, _, name = typed.rpartition(".")
        every_word = " & ".join(f"({term.whole([Place.NAME])})" for term in self.terms)
        exact = (
            f"WHEN name = {given(name)} AND domain = {given(domain)} THEN {EXACT_FULL_NAME} "
            f"WHEN name = {given(typed)} THEN {EXACT_NAME + 1} "
            f"WHEN name = {given('-'.join(split(typed)))} THEN {EXACT_NAME} "
            f"WHEN name_length = {len(split(typed))} AND {has(every_word)} THEN {WHOLE_NAME}"
        )
        earned = [
            f"CASE WHEN {has(term.begun([Place.NAME]))}"
            f" THEN CASE WHEN {has(term.whole([Place.NAME]))} THEN {IN_NAME} ELSE {BEGINS_NAME} END"
            f" WHEN {has(term.whole([Place.LABEL, Place.INTENT]))} THEN {IN_LABEL}"
            f" WHEN {has(term.whole([Place.COLUMN]))} THEN {IN_COLUMN}"
            f" WHEN {has(term.whole([Place.DESCRIPTION, Place.NOTE]))} THEN {IN_TEXT}"
            f" WHEN {has(term.begun(Place))} THEN {BEGINS_OTHER} ELSE 0 END"
            for term in self.terms
        ]
        if len(self.terms) > 1:
            bonus = TYPED_AS_IDENTIFIER if len(typed.split()) == 1 else SPELLS_IDENTIFIER
            identifier = Term(self._as_one_word).whole([Place.LABEL, Place.INTENT, Place.COLUMN])
            earned.append(f"CASE WHEN {has(identifier)} THEN {bonus * len(self.terms)} ELSE 0 END")
        return f"CASE {exact} ELSE {' + '.join(earned)} END", parameters

    @property
    def _is_hidden(self) -> Q:
        return Q(product__in=self.hidden.values("pk"))

    @property
    def _as_one_word(self) -> str:
        return joined(split(self.text))


def _count(hits: QuerySet[Listing], *, at_most: int) -> int:
    sql, parameters = hits.values("pk").query.sql_with_params()
    with connection.cursor() as cursor:
        # Told of the limit, the planner would scan the table in the hope of early hits.
        limited = f"WITH hit AS MATERIALIZED ({sql}) SELECT count(*) FROM (SELECT FROM hit LIMIT %s) counted"
        cursor.execute(limited, [*parameters, at_most])
        return int(cursor.fetchone()[0])
