"""A connector input's rows for a dry run. Nothing is stored, and nothing moves at the source."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from uuid import uuid4

import pyarrow.parquet as pq

from engine.manifests import ConnectorInput, Definition
from engine.rows import Rows
from engine.sources.errors import InputRejected, InputUnavailable
from products.access.actions import open_for_reading
from products.connections.queries import get_connection
from products.connections.reaching import guard, reaching, take_turn
from products.ingest.browsing import open_source
from products.ingest.deploying import problems
from products.ingest.ledger import fetch_for
from products.ingest.queries import stored
from products.registry.lake import input_table
from products.registry.queries import tables
from tenants.models import Member
from tenants.roles import require_developer


def preview(definition: Definition, input: ConnectorInput, *, actor: Member, scratch: Path, limit: int) -> Rows:
    """The first `limit` rows of a source, or all that was uploaded to the product as it is deployed."""
    if input.ingestion_strategy == "file_upload":
        return _uploaded(definition, input, actor, scratch)
    connection = get_connection(input.connector_ref)
    open_source(actor, connection, via="dry run", input=input.id)
    for problem in problems(definition, definition.inputs.index(input), connection):
        raise InputRejected(problem.message, fix=problem.fix)
    scratch.mkdir(parents=True, exist_ok=True)
    fetch = replace(fetch_for(definition, input, scratch), take_turn=partial(take_turn, connection))
    with reaching(connection) as connector:
        table = connector.sample(fetch, guard(), limit)
    if not table.num_columns:
        raise InputUnavailable(f"The source of input {input.id} has no rows yet.")
    path = scratch / f"{uuid4()}.parquet"
    pq.write_table(table, path)
    return Rows((path,), table.schema)


def _uploaded(definition: Definition, input: ConnectorInput, actor: Member, scratch: Path) -> Rows:
    metadata = definition.product.metadata
    for table in tables().filter(product__domain=metadata.domain, product__name=metadata.name).order_by("-major"):
        uploads = [each.id for each in table.definition.connector_inputs if each.ingestion_strategy == "file_upload"]
        if input.id in uploads and (snapshot := stored(table, input.id)):
            # A file can hold columns and rows that the product leaves out, so reading the product is not enough.
            require_developer(actor, table.product.owner)
            open_for_reading(actor, table.product, via="dry run")
            return input_table(table, input.id).rows(snapshot.id, scratch=scratch)
    raise InputUnavailable(f"No file has been uploaded to input {input.id} yet.", fix="Give the dry run a file.")
