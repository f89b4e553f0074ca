"""What is wrong with a draft, and the verdict that its pages show."""

from engine.manifests import Files, PartialDefinition, Problem, sort_problems
from engine.manifests.rendered import LOGIC
from engine.scaffold.select_list import picked_columns
from products.deploys.planning import column_types
from products.deploys.planning.proposal import Proposal
from products.deploys.planning.validation import check_folders
from products.editor.models import Draft, Job
from tenants.errors import Invalid
from tenants.models import Member

LISTED_PROBLEMS = 200


def check_draft(draft: Draft, files: Files, member: Member) -> Proposal:
    """A deploy's problems, and those that only the editor looks for."""
    [proposal] = check_folders([files], actor=member, editing=draft.product)
    proposal.problems = sort_problems([*proposal.problems, *_editor_problems(draft, files)])
    return proposal


def require_no_editor_problems(draft: Draft) -> None:
    """A plan does not look for these, so this is asked before one is made."""
    for problem in _editor_problems(draft, draft.files):
        raise Invalid(str(problem))


def _editor_problems(draft: Draft, files: Files) -> list[Problem]:
    return [*_type_problems(draft, files), *_key_problems(files)]


def _type_problems(draft: Draft, files: Files) -> list[Problem]:
    """Those that follow from the types which the wizard saw in the source."""
    job = None if draft.product_id else draft.jobs.filter(kind=Job.Kind.PROPOSAL).last()
    seen = job.result.get("types") if job else None
    definition = PartialDefinition(files).definition() if seen else None
    return list(column_types.problems(definition, seen)) if seen and definition else []


def _key_problems(files: Files) -> list[Problem]:
    """Uploads that are merged by a part of the product's key overwrite rows which that key tells apart."""
    reading = PartialDefinition(files)
    definition = reading.definition()
    if not (definition and len(definition.inputs) == 1 and definition.upload_inputs):
        return []
    sources = picked_columns(files.get(definition.compute.entrypoint, ""))
    key = {sources[each.name] for each in definition.output.columns if each.primary_key and each.name in sources}
    merged_by = definition.upload_inputs[0].key
    if not (merged_by and set(merged_by) < key):
        return []
    lacking = ", ".join(sorted(key - set(merged_by)))
    at = reading.locate("inputs.yaml", "inputs", 0, "ingestion_config", "primary_key")
    message = f"An uploaded row replaces the one with the same {', '.join(merged_by)}, even if it differs in {lacking}."
    fix = (
        f"To keep both, add {lacking} to the primary key under Inputs. "
        "If the product is live, deploy that alone, before you change its key under Columns."
    )
    return [Problem("narrow_upload_key", at, message, fix)]


def verdict_of(proposal: Proposal) -> dict[str, object]:
    """The context of editor/verdict.html."""
    problems, renderings = proposal.problems, proposal.reading.renderings
    errors = sum(problem.severity == "error" for problem in problems)
    return {
        "problems": problems[:LISTED_PROBLEMS],
        "errors": errors,
        "warnings": len(problems) - errors,
        "rendered": None if isinstance(renderings, Problem) else renderings.get(LOGIC),
        "unchanged": proposal.unchanged,
        "version_too_low": any(problem.code == "version_too_low" for problem in problems),
    }
