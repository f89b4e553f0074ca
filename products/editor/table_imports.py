"""Several tables of a connection become products at once: all of them, or none."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from engine.manifests.problems import InvalidValue
from engine.scaffold.from_data import product_names
from engine.scaffold.proposal import ProductIdentity
from engine.sources.connectors import SourceTable
from engine.sources.errors import SourceError
from products.connections.models import Connection
from products.deploys.actions import deploy, make_plan
from products.editor.models import TableImport
from products.editor.queries import require_author
from products.editor.wizard import propose_table
from products.ingest.browsing import list_tables
from tenants.errors import Refused
from tenants.models import Member


def start_import(
    connection: Connection,
    tables: Sequence[str],
    identity: ProductIdentity,
    options: Mapping[str, object],
    *,
    capture: bool,
    actor: Member,
) -> TableImport:
    """Each product gets `identity`, with a name of its own. With `capture`, the tables that allow it use cdc."""
    require_author(actor)
    request = {"tables": list(tables), "identity": asdict(identity), "options": options, "capture": capture}
    return TableImport.objects.create(connection=connection, actor=actor, request=request)


def make_products(job: TableImport, scratch: Path) -> str:
    """Deploy and run them. The answer is JSON: the address to go to, or what is wrong with each table."""
    listed = {table.name: table for table in list_tables(job.connection, actor=job.actor)}
    shared, folders, problems = ProductIdentity(**job.request["identity"]), [], {}
    for done, (table, name) in enumerate(product_names(job.request["tables"]).items()):
        job.save_fields(tables_read=done)
        source = listed.get(table) or SourceTable(table, "table")
        try:
            folders.append(
                propose_table(
                    replace(shared, name=name),
                    job.connection,
                    source,
                    job.request["options"],
                    scratch,
                    actor=job.actor,
                    brief=True,
                    capture=job.request["capture"] and source.capturable,
                )
            )
        except (SourceError, Refused, InvalidValue) as problem:
            problems[table] = problem.message
    if problems:
        return json.dumps({"problems": problems})
    plan = make_plan(folders, actor=job.actor)
    result = deploy(plan, actor=job.actor, run=True) if plan.report.verdict == "ready" else plan
    return json.dumps({"url": result.get_absolute_url()})
