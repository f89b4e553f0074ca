"""What a version's retention would delete, and whether it can reach the rows stored for its inputs."""

from collections.abc import Iterator

from engine import retention
from engine.manifests import Definition, format_duration
from engine.manifests.sql.row_dates import row_dates
from products.access.actions import sees_everything
from products.deploys.planning.proposal import Proposal
from products.deploys.planning.stored_inputs import stored_schemas
from products.serving.queries import expiring_rows
from tenants.models import Member


def check_inputs(proposal: Proposal, new: Definition) -> None:
    """Refuse a retention policy that would delete published rows but keep their stored input rows forever."""
    for input_id, date in _row_date_expressions(proposal, new).items():
        if date is None:
            stated = input_id in new.product.retention.inputs
            unclear = f"the logic does not show how one row gives {new.retention_column}"
            why = "this gives them no date" if stated else unclear
            proposal.refuse(
                "undated_input",
                new.locate("product.yaml", "retention", *(("inputs", input_id) if stated else ("period",))),
                f"The rows stored for {input_id} would never expire: {why}.",
                f"Under retention, set inputs: {{{input_id}: COLUMN}}, with a column or an expression that dates "
                f"them. To keep them for good, set inputs: {{{input_id}: keep}}.",
            )


def notes(proposal: Proposal, new: Definition, actor: Member) -> Iterator[str]:
    if not (period := new.product.retention.period):
        return
    rule = f"Rows whose {new.retention_column} is more than {format_duration(period)} ago are deleted for good."
    table = proposal.table
    if not (table and table.snapshot_id):
        yield rule
    elif sees_everything(actor, table.product):
        yield f"{rule} That is {expiring_rows(table, new):,} of the {table.row_count:,} rows published now."
    else:
        # Counting for any period that they choose would tell someone without access what the column holds.
        yield f"{rule} Someone who may read it can see how many that is."

    dates, stored = _row_date_expressions(proposal, new), stored_schemas(proposal, new)
    for input_id in (each.id for each in new.connector_inputs):
        if input_id not in dates:
            yield f"The rows stored for {input_id} do not expire. To date them, use retention.inputs."
        elif date := dates[input_id]:
            unless = "" if input_id in stored else ", if they turn out to have that"
            yield f"The rows stored for {input_id} expire by {date}{unless}."
            state = proposal.stored.get(input_id)
            for other in state.tables if state and state.pk else ():
                longest = other.definition.product.retention.period
                if other.major != new.product.metadata.major and (longest is None or longest > period):
                    yield f"Major {other.major} needs them for longer, so they stay for as long as it is live."


def _row_date_expressions(proposal: Proposal, new: Definition) -> dict[str, str | None]:
    """Map each input under retention to the SQL for a row's date, or to None if its rows cannot be dated."""
    schemas = stored_schemas(proposal, new)
    columns = proposal.upstream_columns | {input_id: schema.names for input_id, schema in schemas.items()}
    return {
        input_id: " and ".join(dict.fromkeys(date.sql("duckdb") for date in dates))
        if dates and (input_id not in schemas or retention.can_date(new, input_id, dates, schemas[input_id]))
        else None
        for input_id, dates in row_dates(new, columns).items()
    }
