"""A connector input's rows for a preview. Nothing is stored, and nothing moves at the source."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from uuid import uuid4

import pyarrow.parquet as pq

from engine.manifests import ConnectorInput, Definition
from engine.rows import Rows
from engine.sources.errors import InputRejected, InputUnavailable
from products.access.actions import TableView, open_table
from products.connections.clients import address_guard, open_connector, reserve_request
from products.connections.queries import get_connection
from products.ingest.browsing import open_source_for_reading
from products.ingest.deploy_checks import problems
from products.ingest.fetching import fetch_for
from products.ingest.models import InputState
from products.ingest.sharing import assign_inputs
from products.registry.models import Table
from products.registry.queries import tables
from tenants.models import Member
from tenants.roles import require_developer


def open_stored_input(state: InputState, *, actor: Member) -> TableView:
    # It can hold columns and rows that the product leaves out, so reading the product is not enough.
    require_developer(actor, state.product.owner)
    return open_table(actor, state.product, via="preview").stored_input(state, state.snapshot_id)


def sample_source(definition: Definition, input: ConnectorInput, *, actor: Member, scratch: Path, limit: int) -> Rows:
    """The first `limit` rows of the source."""
    if input.ingestion_strategy == "file_upload":
        raise InputUnavailable(f"No file has been uploaded to input {input.id} yet.", fix="Add one in the editor.")
    connection = get_connection(input.connector_ref)
    open_source_for_reading(actor, connection, via="preview", input=input.id)
    if found := problems(definition, definition.inputs.index(input), connection):
        raise InputRejected(found[0].message, fix=found[0].fix)
    scratch.mkdir(parents=True, exist_ok=True)
    fetch = replace(fetch_for([definition], input, scratch), reserve_request_slot=partial(reserve_request, connection))
    with open_connector(connection) as connector:
        table = connector.sample(fetch, address_guard(), limit)
    if not table.num_columns:
        raise InputUnavailable(f"The source of input {input.id} has no rows yet.")
    path = scratch / f"{uuid4()}.parquet"
    pq.write_table(table, path)
    return Rows.of([path], table.schema)


def stored_input_for(definition: Definition, input: ConnectorInput) -> InputState | None:
    """The stored rows that the definition would read once deployed, unless it would fetch them in another way."""
    metadata = definition.product.metadata
    deployed = list(tables().filter(product__domain=metadata.domain, product__name=metadata.name))
    if not deployed:
        return None
    majors = {
        table.major: table.definition for table in deployed if table.live and not _ends_at_once(table, definition)
    }
    state = assign_inputs(deployed[0].product, majors | {metadata.major: definition})[metadata.major, input.id]
    if not state.has_rows_of(input):
        return None
    can_fetch_again = input.ingestion_strategy not in ("file_upload", "event")
    is_as_deployed = any(each.ingestion_config == input.ingestion_config for each in state.declarations)
    return state if is_as_deployed or not can_fetch_again else None


def _ends_at_once(table: Table, successor: Definition) -> bool:
    opens_major = table.pk == table.product.table_id and table.major < successor.product.metadata.major
    return opens_major and not successor.product.versioning.deprecation_window
