from engine.checks.results import Verdict
from engine.checks.subject import OUTPUT, Subject
from engine.duck import identifier, literal
from engine.manifests import RegexCheck

FAILURE = "Some values do not match the pattern."


def judge(check: RegexCheck, subject: Subject) -> Verdict:
    name, pattern = check.config.column, check.config.pattern
    return subject.none_of(
        f"{OUTPUT} WHERE NOT regexp_full_match(CAST({identifier(name)} AS VARCHAR), {literal(pattern)})",
        [name],
        expected=f"every {name} matches {pattern}",
        fault=f"{name} not matching {pattern}",
    )
