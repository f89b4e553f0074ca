from engine.checks.results import Verdict
from engine.checks.subject import OUTPUT, Subject
from engine.duck import identifier
from engine.manifests import CompletenessCheck

FAILURE = "Too many values are missing."


def judge(check: CompletenessCheck, subject: Subject) -> Verdict:
    column = check.config.column
    missing = None if subject.census.has_no_nulls(column) else f"{OUTPUT} WHERE {identifier(column)} IS NULL"
    return subject.few_of(missing, [column], threshold=check.config.threshold, holds=f"{column} has a value")
