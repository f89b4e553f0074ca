from engine.checks.results import Verdict
from engine.checks.subject import OUTPUT, Subject
from engine.compute.errors import LogicError
from engine.compute.statements import subquery
from engine.manifests import CustomExpressionCheck
from engine.manifests.sql import substitute

FAILURE = "Too many rows break the rule."

HOLDS = '"{holds}"'


def judge(check: CustomExpressionCheck, subject: Subject) -> Verdict:
    expression = check.config.expression
    rows = with_condition(subject, OUTPUT, expression)
    return subject.few_of(
        f"{rows} WHERE {HOLDS} IS NOT TRUE",
        [name for name in subject.definition.output.names if name in expression.lower()],
        threshold=check.config.threshold,
        holds=f"{' '.join(expression.split())} is true",
    )


def with_condition(subject: Subject, rows: str, condition: str) -> str:
    """The rows, with a user's condition as their last column."""
    condition = substitute(condition, subject.definition.inputs, output=OUTPUT)
    judged = subquery(subject.connection, f"SELECT *, ({condition}\n) AS {HOLDS} FROM {rows}", subject.parameters)
    if (found := subject.connection.sql(f"FROM {judged}").types[-1]).id != "boolean":
        raise LogicError(f"The condition gives {found}, not true or false.")
    return judged
