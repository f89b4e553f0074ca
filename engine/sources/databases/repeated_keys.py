"""A source that may hold several rows for one key. With a cursor the latest counts, and without one it is refused."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from engine.sources.databases.session import Relation, SourceColumn, SourceSession
from engine.sources.errors import InputRejected


def latest_per_key(
    session: SourceSession, relation: Relation, key: Sequence[SourceColumn], cursor: SourceColumn
) -> Relation:
    """One row for each key. That is `relation` itself if the source promises it."""
    if any(set(unique) <= {column.name for column in key} for unique in relation.unique_keys):
        return relation
    rank = f"row_number() OVER ({_newest_first(session, key, cursor)})"
    ranked = f"SELECT source.*, {rank} AS akili_rank FROM {relation.sql} source"
    return replace(relation, sql=f"(SELECT * FROM ({ranked}) ranked WHERE akili_rank = 1)", unique_keys=())


def refuse_ties(
    session: SourceSession, relation: Relation, key: Sequence[SourceColumn], cursor: SourceColumn, where: str
) -> None:
    """If the cursor cannot tell which of a key's rows is the latest, chance would decide which is kept."""
    keys = ", ".join(map(session.exact, key))
    ranked = (
        f"SELECT source.*, rank() OVER ({_newest_first(session, key, cursor)}) AS akili_rank, "
        f"count(*) OVER (PARTITION BY {keys}, {session.ref(cursor)}) AS akili_ties "
        f"FROM {relation.sql} source WHERE {where}"
    )
    tied = replace(relation, sql=f"(SELECT * FROM ({ranked}) ranked WHERE akili_rank = 1 AND akili_ties > 1)")
    names = [column.name for column in key]
    rows = (row for batch in session.read(tied, order=keys) for row in batch.to_pylist())
    for one, other in pairwise(rows):
        # Compared as text, since NaN is not equal to itself.
        if all(one[name] == other[name] for name in names) and str(one) != str(other):
            shared = ", ".join(f"{name} = {one[name]}" for name in names)
            raise InputRejected(
                f"Different rows have the key {shared} and the same {cursor.name}, so only one could be kept.",
                fix="Set primary_key to columns that identify a row, or read a query that gives one row for each key.",
            )


def refuse_duplicate_keys(session: SourceSession, relation: Relation, key: Sequence[SourceColumn]) -> None:
    counted = f"count(*) OVER (PARTITION BY {', '.join(map(session.exact, key))}) AS akili_rows"
    repeated = replace(relation.only(key), sql=f"(SELECT source.*, {counted} FROM {relation.sql} source)")
    for row in session.read(repeated, where="akili_rows > 1", limit=1).read_all().to_pylist():
        shared = ", ".join(f"{name} = {value}" for name, value in row.items())
        raise InputRejected(
            f"Several rows have the key {shared}, so their changes could not be told apart.",
            fix="Set primary_key to columns that identify a row, or use full_refresh.",
        )


def _newest_first(session: SourceSession, key: Sequence[SourceColumn], cursor: SourceColumn) -> str:
    ref = session.ref(cursor)
    order = f"CASE WHEN {ref} IS NULL THEN 1 ELSE 0 END, {ref} DESC"
    return f"PARTITION BY {', '.join(map(session.exact, key))} ORDER BY {order}"
