from engine.scaffold.proposal import ProductIdentity
from products.connections.queries import uploads_connection
from products.editor.drafts import Edit, draft_of, save_draft
from products.editor.table_imports import start_import
from products.ingest.models import UploadPreview
from tests.access_cases.cast import ANY_DEVELOPER, ANYONE, DEVELOPERS_WHO_SEE_SCHEMA, OWNER, case
from tests.access_cases.deploys import replacement_files

AUTHORS = ANY_DEVELOPER | {"stranger"}  # who writes in a tenant of their own
EDITORS = DEVELOPERS_WHO_SEE_SCHEMA


def draft(scenario):
    begun = draft_of(scenario.product, actor=scenario.owner)
    edits = {path: Edit(begun.files[path], text) for path, text in scenario.files().items()}
    return save_draft(begun, edits, actor=scenario.owner).pk


def upload_preview(scenario):
    sent = {"name": "rows.csv", "size": 1, "location": "inputs/none", "sent_by": scenario.owner}
    return UploadPreview.objects.create(product=scenario.product, input_id="rows", **sent).pk


def table_import(scenario):
    identity = ProductIdentity("", "sales", "sales")
    return start_import(uploads_connection(), ["orders"], identity, {}, capture=False, actor=scenario.owner).pk


CASES = [
    case("editor:new", AUTHORS),
    case("editor:from_file", AUTHORS),
    case("editor:from_table", AUTHORS),
    case("editor:from_tables", AUTHORS),
    case("editor:table_import", OWNER, pk=table_import),
    case("editor:aggregate", AUTHORS),
    case("editor:consumer", AUTHORS),
    case("editor:from_manifests", AUTHORS),
    case("editor:drafts", AUTHORS),
    case("editor:names", AUTHORS, send={"kind": "product"}),
    case("editor:edit", EDITORS),
    case("editor:draft", EDITORS, pk=draft),
    case("editor:proposal", EDITORS, pk=draft),
    case("editor:section", EDITORS, pk=draft, slug="columns"),
    case("POST editor:section", EDITORS, pk=draft, slug="about"),
    case("POST editor:remove_item", EDITORS, pk=draft, slug="about"),
    case("editor:try_check", EDITORS, pk=draft),
    case("POST editor:try_check", EDITORS, pk=draft),
    case("POST editor:raise_version", EDITORS, pk=draft),
    case("editor:upload_preview", OWNER, pk=upload_preview),
    case("POST editor:upload_confirm", OWNER, pk=upload_preview),
    case("POST editor:upload_cancel", OWNER, pk=upload_preview),
    case("POST editor:upload_settings", OWNER, pk=upload_preview),
    case("editor:sync", EDITORS, pk=draft),
    case("POST editor:sync", EDITORS, pk=draft),
    case("editor:export", EDITORS, pk=draft),
    case("POST editor:import", EDITORS, pk=draft),
    case("POST editor:preview", EDITORS, pk=draft),
    case("POST editor:update_columns", EDITORS, pk=draft),
    case("POST /input-types", EDITORS, send=replacement_files),
    case("POST editor:plan", EDITORS, pk=draft),
    case("POST editor:discard", EDITORS, pk=draft),
    case("/schemas", ANYONE - {"anonymous"}),
]
