import re

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from products.editor.drafts import start_draft
from products.editor.models import Draft
from tests.products.editor.conftest import Editor
from tests.support.people import make_member
from tests.support.products import product

SQL = "logic/transform.sql"


@pytest.fixture
def draft(developer):
    return start_draft(product(), actor=developer)


def stored(draft, path):
    draft.refresh_from_db()
    return draft.files[path]


@pytest.mark.slow
def test_pasted_manifests_are_marked_where_wrong_then_mended_and_deployed_with_their_comments(
    editor_of, developer, mesh
):
    files = product(owner="platfrom-team")
    editor = editor_of(developer, "/new/manifests")
    manifests = "".join(f"# About {path}\n{text}" for path, text in files.items() if path != SQL)
    editor.page.get_by_label("Manifests").fill(manifests)
    editor.page.get_by_label("SQL or Python").fill(files[SQL])
    editor.press("Open in the editor")

    expect(editor.page.locator(".cm-lintRange-error")).to_have_text(["owner: platfrom-team"])
    expect(editor.verdict).to_contain_text("Did you mean platform-team?")
    editor.replace_line("platfrom", "owner: platform-team")
    expect(editor.verdict).to_contain_text("Ready to deploy")
    expect(editor.page.locator(".cm-lintRange-error")).to_have_count(0)
    editor.deploy()
    assert mesh["orders"].table.version.files["inputs.yaml"].startswith("# About inputs.yaml\n")


@pytest.mark.slow
def test_completion_offers_keys_choices_teams_products_and_their_columns(editor_of, developer, mesh, draft):
    mesh.deploy(product("ships", columns={"ship_id": "integer", "tonnage": "integer"}))
    editor = editor_of(developer, draft.get_absolute_url())

    def complete(typed, offered):
        editor.page.keyboard.type(typed)
        editor.page.locator(".cm-completionLabel", has_text=re.compile(f"^{offered}$")).click()

    editor.replace_line("owner:", "owner: ")
    complete("pl", "platform-team")
    editor.open("inputs.yaml")
    editor.code.press("Control+End")
    complete("- id: sh", "ships")
    editor.page.keyboard.insert_text("\n  ")
    complete("ty", "type")
    complete("", "data_product")
    editor.page.keyboard.insert_text("\n  ")
    complete("partition_m", "partition_mapping")
    expect(editor.page.get_by_role("option")).to_have_text(["custom", "previous_day", "same_day"])
    editor.replace_line("partition_mapping", "")
    editor.saved()
    editor.open(SQL)
    editor.code.press("Control+End")
    complete("JOIN sh", "ships")
    complete(" ON amount = ton", "tonnage")
    editor.saved()
    assert "  owner: platform-team\n" in stored(draft, "product.yaml")
    assert "- id: ships\n  type: data_product\n" in stored(draft, "inputs.yaml")
    assert stored(draft, SQL).endswith("JOIN ships ON amount = tonnage")


@pytest.mark.slow
def test_two_people_edit_at_once_and_resolve_a_conflict(editor_of, developer, draft):
    colleague = make_member("developer", "platform-team")
    first, second = (editor_of(member, f"{draft.get_absolute_url()}#{SQL}") for member in (developer, colleague))
    second.page.context.set_offline(True)
    second.type_at_end("-- second")
    second.open("output.yaml")
    second.type_at_end("# second")
    first.type_at_end("-- first")
    first.saved()

    second.page.context.set_offline(False)
    expect(second.page.locator("#conflict")).to_contain_text(f"{developer.email} changed {SQL}")
    expect(second.page.locator("#theirs mark")).to_have_text("-- first")
    assert stored(draft, SQL).endswith("-- first")
    assert stored(draft, "output.yaml").endswith("# second")

    second.press("Keep mine")
    second.saved()
    expect(first.code).to_contain_text("-- second")


@pytest.mark.slow
def test_what_is_typed_after_the_sign_in_ends_is_saved_on_coming_back(editor_of, developer, draft, page_as):
    editor = editor_of(developer, f"{draft.get_absolute_url()}#{SQL}")
    editor.saved()
    Session.objects.all().delete()
    editor.type_at_end("-- late")
    expect(editor.page.get_by_text("You are signed out")).to_be_visible()

    editor.page.context.add_cookies(page_as(developer).context.cookies())
    editor.page.reload()
    expect(editor.code).to_contain_text("-- late")
    editor.saved()
    assert stored(draft, SQL).endswith("-- late")


@pytest.mark.slow
def test_what_is_typed_in_two_tabs_while_signed_out_is_all_kept(editor_of, developer, draft, page_as):
    first = editor_of(developer, f"{draft.get_absolute_url()}#{SQL}")
    second, third = (Editor(first.page.context.new_page(), first.work) for _ in range(2))
    second.page.goto(f"{draft.get_absolute_url()}#output.yaml")
    third.page.goto(f"{draft.get_absolute_url()}#{SQL}")
    Session.objects.all().delete()
    for editor, text in ((first, "-- first"), (second, "# second"), (third, "-- third")):
        editor.type_at_end(text)
        expect(editor.page.get_by_text("You are signed out")).to_be_visible()
    second.page.close()
    third.page.close()

    first.page.context.add_cookies(page_as(developer).context.cookies())
    first.page.reload()
    expect(first.page.locator("#conflict")).to_be_visible()
    assert stored(draft, "output.yaml").endswith("# second")
    versions = {stored(draft, SQL)[-8:], first.code.inner_text()[-8:]}
    assert versions == {"-- first", "-- third"}
    first.press("Keep mine")
    first.saved()
    assert first.page.evaluate("Object.keys(localStorage)") == []


@pytest.mark.slow
def test_a_preview_on_a_dropped_file_points_at_the_line_that_failed(editor_of, developer):
    draft = start_draft(product(sql="SELECT id,\n  strlen(amount, 1, 2) AS amount\nFROM rows"), actor=developer)
    editor = editor_of(developer, draft.get_absolute_url())
    sample = {"name": "rows.csv", "mimeType": "text/csv", "buffer": b"id,amount\n1,5\n"}
    editor.page.get_by_label("rows: no file yet").set_input_files(sample)
    editor.working_until("Its run would fail")
    editor.press(f"Go to {SQL}:2")
    expect(editor.page.locator(".cm-activeLine")).to_contain_text("strlen")


@pytest.mark.slow
def test_a_breaking_change_is_planned_as_a_new_major_and_the_draft_is_still_there(editor_of, developer, mesh):
    orders = mesh.deploy(product())
    orders.upload("id,amount\n1,5\n")
    editor = editor_of(developer, "/products/sales/orders/edit")
    expect(editor.verdict).to_contain_text("The same as what is deployed")
    editor.replace_line("version:", "version: 1.1.0")
    editor.open("output.yaml")
    editor.replace_line("type: integer", "type: string")
    editor.press("Plan and deploy")
    editor.page.wait_for_url("**/plans/*")
    expect(editor.page.locator("main")).to_contain_text("Plan for orders 2.0.0")
    expect(editor.page.get_by_role("row", name="amount changed type")).to_contain_text("Breaking")

    editor.page.go_back()
    editor.open("product.yaml")
    expect(editor.code).to_contain_text("version: 2.0.0")
    editor.deploy()
    assert orders.table.version.number == "2.0.0"


@pytest.mark.slow
def test_files_are_added_and_removed_and_a_draft_that_is_gone_can_be_rescued(editor_of, developer, draft):
    editor = editor_of(developer, f"{draft.get_absolute_url()}#{SQL}")
    editor.press("Remove this file")
    editor.press("Remove")
    expect(editor.verdict).to_contain_text(f"{SQL} is missing")

    draft.delete()
    editor.press("Add a file")
    editor.page.get_by_label("Path").fill("logic/transform.py")
    editor.press("Add")
    editor.page.keyboard.type("return 1")
    editor.press("Save as a new draft")
    expect(editor.verdict).to_contain_text("Ready to deploy")
    files = Draft.objects.get().files
    assert (SQL in files, files["logic/transform.py"]) == (False, "def transform(inputs, context):\n    return 1")


@pytest.mark.slow
def test_a_button_rewrites_the_columns_from_the_sql_and_planning_sets_the_version(editor_of, developer, mesh):
    mesh.deploy(product(), product("totals", inputs=["orders"]))
    editor = editor_of(developer, "/products/sales/totals/edit")
    editor.open(SQL)
    editor.type_at_end(", (SELECT 0.5::DOUBLE AS half)")
    editor.code.press("Control+Home")
    editor.code.press("End")
    editor.page.keyboard.type(", half")
    editor.press("Update columns from SQL")
    expect(editor.page.get_by_text("Added half (float).")).to_be_visible()
    expect(editor.code).to_contain_text("name: half")
    editor.open("output.yaml")
    editor.replace_line("type: float", "type: date")
    expect(editor.verdict).to_contain_text("half is declared as date, but the SQL gives it as float.")
    editor.press("Update columns from SQL")
    expect(editor.verdict).to_contain_text("Ready to deploy")
    editor.deploy()

    editor.page.goto("/products/sales/totals/edit")
    editor.open(SQL)
    editor.type_at_end(" WHERE id > 0")
    editor.deploy()
    assert [each.number for each in mesh["totals"].product.versions.order_by("pk")] == ["1.0.0", "1.1.0", "1.1.1"]
