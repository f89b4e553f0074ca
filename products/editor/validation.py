"""What is wrong with a draft, and the verdict that its pages show."""

from django.utils.text import Truncator

from engine.manifests import Files, Problem
from engine.manifests.rendered import LOGIC
from products.deploys.planning.proposal import Proposal
from products.deploys.planning.validation import check_folders
from products.editor.models import Draft
from products.editor.queries import types_seen_by_wizard
from tenants.errors import Invalid
from tenants.models import Member

LISTED_PROBLEMS = 200
_SHOWN_SQL = 50_000  # characters, since it is highlighted after each edit


def check_draft(draft: Draft, files: Files, member: Member) -> Proposal:
    """A deploy's problems, and those that follow from the types which the wizard saw in the source."""
    return check_folders([files], actor=member, editing=draft.product, seen=types_seen_by_wizard(draft))[0]


def require_fitting_types(draft: Draft, member: Member) -> None:
    """A plan does not know what the wizard saw, so this is asked before one is made."""
    for problem in check_draft(draft, draft.files, member).problems if types_seen_by_wizard(draft) else ():
        if problem.code == "wrong_column_type":
            raise Invalid(str(problem))


def verdict_of(proposal: Proposal) -> dict[str, object]:
    """The context of editor/verdict.html."""
    problems, renderings = proposal.problems, proposal.reading.renderings
    rendered = None if isinstance(renderings, Problem) else renderings.get(LOGIC)
    errors = sum(problem.severity == "error" for problem in problems)
    return {
        "problems": problems[:LISTED_PROBLEMS],
        "errors": errors,
        "warnings": len(problems) - errors,
        "rendered": rendered and Truncator(rendered.sql.strip()).chars(_SHOWN_SQL),
        "unchanged": proposal.unchanged,
        "version_too_low": any(problem.code == "version_too_low" for problem in problems),
    }
