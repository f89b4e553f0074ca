"""What a deploy would do to the rows that are stored for a product's connector inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from engine.manifests import ConnectorInput, Definition, Problem, sql
from engine.sources.identity import accumulates, is_refetchable, source_fingerprint
from engine.wording import counted
from products.deploys.planning.proposal import PlannedMajor, Proposal
from products.deploys.report import DROPS_ROWS
from products.ingest.models import InputState, Upload
from products.ingest.queries import state_of
from products.ingest.sharing import assign_inputs
from products.ingest.summaries import InputSummary
from products.registry.snapshots import lake_metadata


def check_stored_inputs(proposal: Proposal, new: Definition, live: Sequence[PlannedMajor]) -> None:
    """`live` are the product's majors as the plan leaves them, oldest first."""
    if not (proposal.product and proposal.previous and proposal.previous.deployed):
        return
    majors = {major.number: major.definition for major in live if major.definition}
    number, table = new.product.metadata.major, proposal.previous.deployed
    assigned = assign_inputs(proposal.product, majors | {number: new})
    proposal.stored = {each.id: assigned[number, each.id] for each in new.connector_inputs}

    successors = {each.id: each for each in new.connector_inputs}
    for before in table.definition.connector_inputs:
        state, after = state_of(table, before.id), successors.get(before.id)
        cause = _why_dropped(before, after, keeps_state=proposal.stored.get(before.id) == state)
        at_stake = _describe_irreplaceable_data(before, state) if cause else ""
        if after and not cause and (gone := _rows_no_longer_kept(before, after, state)):
            cause, at_stake = "now applies deletes", f"the {counted(gone, 'stored row')} that its source no longer has"
        if at_stake:
            place = [new.inputs.index(after)] if after else []
            proposal.dropped_inputs.append(before.id)
            proposal.refuse(
                DROPS_ROWS,
                new.locate("inputs.yaml", "inputs", *place),
                f"The input {before.id} {cause}, so {new.product.metadata.version} would lose {at_stake}.",
                "Undo that change to keep them. To go on without them, deploy with force.",
            )


def _why_dropped(before: ConnectorInput, after: ConnectorInput | None, *, keeps_state: bool) -> str | None:
    if after is None:
        return "is removed or renamed"
    if source_fingerprint(after) != source_fingerprint(before):
        return "gets another source"
    if before.ingestion_strategy == "file_upload" and accumulates(before) and not accumulates(after):
        return "changes its mode to replace"
    if before.ingestion_strategy == "full_refresh" and accumulates(before) and not accumulates(after):
        return "no longer has only_new_files"
    return None if keeps_state else "is stored in another way than in a major that stays live"


def _rows_no_longer_kept(before: ConnectorInput, after: ConnectorInput, state: InputState) -> int:
    """Count the rows that `deletes: keep` preserved at the last reconcile, if the new version would delete them."""
    stops_keeping = getattr(before.ingestion_config, "deletes", None) == "keep" and not accumulates(after)
    return (InputSummary(before, state).gone or 0) if stops_keeping else 0


def _describe_irreplaceable_data(input: ConnectorInput, state: InputState) -> str:
    """Describe the stored data that cannot be fetched again. Empty if there is none."""
    if is_refetchable(input):
        return ""
    rows = state.row_count if state.has_rows_of(input) else 0
    files = state.uploads.filter(status=Upload.Status.PENDING).count()
    counts = {"stored row": rows, "waiting upload": files}
    return " and ".join(f"its {counted(count, noun)}" for noun, count in counts.items() if count)


def stored_schemas(proposal: Proposal, new: Definition) -> dict[str, pa.Schema]:
    """By input id, the columns of the rows that the version would carry on from."""
    return {
        each.id: lake_metadata(state).schema(state.snapshot_id)
        for each in new.connector_inputs
        if (state := proposal.stored.get(each.id)) and state.snapshot_id and state.has_rows_of(each)
    }


def warnings(proposal: Proposal, new: Definition) -> Iterator[Problem]:
    """Check the SQL against the stored columns. These are only warnings, since the next batch may differ."""
    if columns := {input_id: schema.names for input_id, schema in stored_schemas(proposal, new).items()}:
        for problem in sql.check_against(new, proposal.upstream_columns | columns):
            if problem not in proposal.problems:
                message = f"{problem.message} That is so for the rows stored now, and runs fail until others come."
                yield replace(problem, message=message, severity="warning")


def notes(proposal: Proposal, new: Definition) -> Iterator[str]:
    major = new.product.metadata.major
    for input in new.connector_inputs:
        if not (state := proposal.stored.get(input.id)):
            continue
        readers = state.tables if state.pk else []
        if major not in [table.major for table in readers]:
            rows = counted(state.row_count or 0, "stored row")
            start = f"carries on from its {rows}" if state.has_rows_of(input) else "starts empty"
            yield f"{input.id} {start}."
        for other, declared in zip(readers, state.declarations if readers else (), strict=True):
            if other.major != major and declared.ingestion_config != input.ingestion_config:
                newer = max(major, other.major)
                yield f"{input.id} is shared with major {other.major}. Both get it by major {newer}'s ingestion_config."
        copies = state.product.input_states.filter(input_id=input.id, source=state.source, readers__table__live=True)
        for copy in copies.exclude(pk=state.pk).distinct() if proposal.opens_major and state.pk else ():
            rows = counted(copy.row_count or 0, "row")
            yield f"Major {copy.table.major} keeps its own copy of {input.id}, with {rows}."
