from collections.abc import Sequence

from engine.checks.results import Verdict
from engine.checks.subject import OUTPUT, Subject
from engine.duck import identifier
from engine.manifests import UniquenessCheck

FAILURE = "Some values repeat."


def judge(check: UniquenessCheck, subject: Subject) -> Verdict:
    columns = check.config.columns
    settled = subject.unique is not None and set(subject.unique) <= set(columns)
    rows = None if settled else repeats(subject, [identifier(column) for column in columns])
    names = ", ".join(columns)
    return subject.none_of(
        rows or f"{OUTPUT} WHERE false", columns, expected=f"no repeated {names}", fault=f"a repeated {names}"
    )


def repeats(subject: Subject, values: Sequence[str]) -> str | None:
    """The rows that share these values with another row, if there are any. Those with a null are passed over."""
    present = f"{OUTPUT} WHERE {' AND '.join(f'{value} IS NOT NULL' for value in values)}"
    together = ", ".join(values)
    repeated = f"SELECT {together} FROM {present} GROUP BY {together} HAVING count(*) > 1"
    if not subject.count(f"({repeated})"):
        return None
    return f"(FROM {present} AND ({together}) IN ({repeated}) ORDER BY {together})"
