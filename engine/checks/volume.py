from engine.checks.results import Verdict
from engine.checks.subject import Subject
from engine.checks.values import between
from engine.manifests import VolumeCheck
from engine.wording import counted

FAILURE = "The number of rows is out of bounds."


def judge(check: VolumeCheck, subject: Subject) -> Verdict:
    fewest, most, count = check.config.min_rows, check.config.max_rows, subject.row_count
    expected = between(*(None if bound is None else f"{bound:,}" for bound in (fewest, most)))
    return Verdict(
        passed=(fewest is None or count >= fewest) and (most is None or count <= most),
        message=f"Found {counted(count, 'row')}; expected {expected}.",
        expected=expected,
        observed=counted(count, "row"),
        value=count,
        lower=fewest,
        upper=most,
        metadata={"total_rows": count},
    )
