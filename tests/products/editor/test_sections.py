import re
from pathlib import Path

import pytest
from django.http import QueryDict

from engine.manifests import find_folders, load, read_folder
from engine.manifests.editing import with_metadata
from engine.scaffold.select_list import with_column_renamed
from products.editor.drafts import Edit, add_check, draft_of, save_draft
from products.editor.sections.form import PlaceForm
from products.editor.sections.listings import listings_in
from products.editor.sections.places import SECTIONS, Place
from products.editor.validation import check_draft
from tenants.errors import Invalid
from tests.support.products import check, product, upload_input
from tests.support.web import signed_in

SQL = "logic/transform.sql"


def as_sent(form, **typed):
    """What a browser sends for the form as it is shown, with some fields filled in."""
    sent = {name: field.initial for name, field in form.fields.items() if field.initial is not False}
    sent |= {name.replace("__", "."): value for name, value in typed.items()}
    data = QueryDict(mutable=True)
    for name, value in sent.items():
        data.setlist(name, value if isinstance(value, list) else [str(value).replace("\n", "\r\n")])
    return data


def filled(files, slug, at="", kind="", /, **typed):
    place = Place.find(SECTIONS[slug], files, at, kind=kind)
    form = PlaceForm(as_sent(PlaceForm(None, place=place, files=files), **typed), place=place, files=files)
    assert form.is_valid(), form.errors
    return form.applied()


def test_every_form_of_the_examples_saves_untouched_without_changing_a_byte():
    for files in map(read_folder, find_folders(Path("examples/operations"))):
        for slug, section in SECTIONS.items():
            rows = [row for each in listings_in(Place.find(section, files), []) for row in each.rows]
            for at in ("", *(row.address for row in rows[:4] if row.address)):
                assert filled(files, slug, at).items() >= files.items()


def test_every_value_of_every_kind_of_check_store_and_column_has_a_field():
    files, seen = product(), set()
    for section in SECTIONS.values():
        for listing in listings_in(Place.find(section, files), []):
            for kind, new in listing.place.new_items.items():
                values = {each.path for each, _ in new.descendants() if not each.shape.is_list_of_objects}
                assert set(PlaceForm(None, place=new, files=files).paths.values()) == values
                seen.add(kind)
    assert seen >= {"range", "custom_sql", "lookup", "timeseries", "realtime"}


def test_what_is_filled_in_is_what_the_manifests_then_say():
    files = product(columns={"id": "integer", "day": "date", "amount": "integer"})
    files = filled(files, "about", description="No: 1 # of\n2 lines, at least", tags="sales, 2030")
    files = filled(files, "about", "contacts.new", name="Yes", email="a@example.com")
    files = filled(files, "columns", "schema.new", name="order", type="decimal(10,2)", role="measure")
    files = filled(files, "columns", "schema.2", name="net")
    files = filled(
        files, "checks", "checks.new", "accepted_values", config__column="net", config__values="010\nnull\n7"
    )
    files = filled(files, "checks", "checks.new", "uniqueness", config__columns=["id", "day"], severity="warn")
    files = filled(files, "schedule", type="cron", expression="0 6 1 * *", timezone="Africa/Nairobi")
    files = filled(files, "serving", "endpoints.new", "timeseries")
    files = filled(files, "serving", "endpoints.0.config.continuous_aggregates.new", name="a", metrics="n = sum(net)")
    files = filled(files, "retention", period="400d", basis="day", review_date="2031-01-31")
    files = filled(files, "inputs", "inputs.0.ingestion_config", mode="append", delimiter="tab", columns="id = integer")

    made = load(files)
    metadata, config = made.product.metadata, made.inputs[0].ingestion_config
    assert (metadata.description, metadata.tags) == ("No: 1 # of\n2 lines, at least", ("sales", "2030"))
    assert metadata.contacts[0].name == "Yes"
    assert files[SQL] == 'SELECT "id", "day", "amount" AS net, "order"\nFROM "rows"\n'
    listed, unique = made.quality.checks
    assert (listed.name, listed.config.values) == ("net_accepted_values", ("010", "null", "7"))
    assert (unique.severity, unique.config.columns) == ("warn", ("id", "day"))
    assert (made.compute.schedule.expression, made.product.retention.period.days) == ("0 6 1 * *", 400)
    assert str(made.serving.endpoints[0].config.continuous_aggregates[0].metrics["n"]) == "sum(net)"
    assert (config.mode, config.delimiter, list(config.columns)) == ("append", "\t", ["id"])
    assert not load(filled(files, "retention", period="", basis="")).product.retention.period

    renamed = load(filled(files, "columns", "schema.1", name="sold_on"))
    assert (renamed.quality.checks[1].config.columns, renamed.product.retention.basis) == (("id", "sold_on"), "sold_on")


@pytest.mark.parametrize(
    ("sql", "old", "new", "wanted"),
    [
        ("SELECT\n    a,\n    b\nFROM t\n", "", "c", "SELECT\n    a,\n    b,\n    c\nFROM t\n"),
        ('-- Note\nselect a, "B x" AS b from t', "b", "", "-- Note\nselect a from t"),
        ("SELECT a, b AS c FROM t", "c", "b", "SELECT a, b FROM t"),
        ("SELECT a, b FROM t", "", "b", None),
        ("SELECT a, b FROM t WHERE b > 1", "b", "", None),
        ("SELECT a, coalesce(b, c) AS b FROM t", "a", "z", None),
        ("SELECT DISTINCT a, b FROM t", "b", "", None),
    ],
)
def test_only_a_plain_list_of_columns_follows_the_output(sql, old, new, wanted):
    assert with_column_renamed(sql, old, new) == (wanted or sql)


def test_a_form_shows_the_models_errors_tries_a_check_and_keeps_the_version_in_step(mesh, developer):
    def post(url, **typed):
        form = pages.get(f"{forms}/{url}").context["form"]
        return pages.post(f"{forms}/{url}", dict(as_sent(form, seen=form.fingerprint, **typed).lists()))

    def version():
        draft.refresh_from_db()
        return load(draft.files).product.metadata.version

    orders = mesh.deploy(product(checks=[check("volume", min_rows=1)]))
    orders.upload("id,amount\n1,5\n2,900\n")
    draft, pages, new = draft_of(orders.product, actor=developer), signed_in(developer), "?at=checks.new&type=range"
    forms = f"/drafts/{draft.pk}/forms"

    refused = post(f"checks{new}", config__column="amount", config__max="many")
    assert "is not a value of amount" in refused.context["form"].errors["config.max"][0]
    pages.post(
        f"/drafts/{draft.pk}/try-check{new}", {"config.column": "amount", "config.max": "100", "severity": "error"}
    )
    mesh.work()
    tried = pages.get(f"/drafts/{draft.pk}/try-check").text
    assert re.search(r"It fails on the current rows.*900.*Tried on 2 published rows", tried, re.DOTALL)
    assert version() == "1.0.0"

    post("columns?at=schema.1", type="string")
    assert version() == "2.0.0"
    stale = pages.post(f"{forms}/columns?at=schema.1", {"name": "amount", "type": "float", "seen": "earlier"})
    assert "Someone changed this" in stale.text
    assert pages.post(f"{forms}/checks/remove?at=checks.0", {"seen": "earlier"}).status_code == 409
    post("columns?at=schema.1", type="integer")
    assert version() == "1.0.0"

    add_check(orders.product, check("volume", max_rows=9), actor=developer)
    assert (version(), [each.name for each in load(draft.files).quality.checks]) == ("1.0.1", ["volume", "volume_2"])
    unnumbered = draft.files["product.yaml"].replace("1.0.1", "1.0.0")
    save_draft(draft, {"product.yaml": Edit(draft.files["product.yaml"], unnumbered)}, actor=developer)
    assert "Raise the version" in pages.get(draft.get_absolute_url()).text
    pages.post(f"/drafts/{draft.pk}/version")
    assert version() == "1.0.1"
    seen = Place.find(SECTIONS["checks"], draft.files, "checks.1").fingerprint
    pages.post(f"{forms}/checks/remove?at=checks.1", {"seen": seen})
    assert (version(), draft.files) == ("1.0.0", orders.table.version.files)
    save_draft(draft, {"quality.yaml": Edit(draft.files["quality.yaml"], "checks: [")}, actor=developer)
    assert "cannot be read, so it has no form" in pages.get(f"{forms}/checks").text


def test_checks_that_are_named_for_a_restricted_product_do_not_name_its_columns(developer, mesh):
    orders = mesh.deploy(product(classification="restricted"))
    draft = add_check(orders.product, check("completeness", "usual_amount", column="amount"), actor=developer)
    files = filled(draft.files, "checks", "checks.new", "completeness", config__column="id")
    assert [each.name for each in load(files).quality.checks] == ["completeness", "completeness_2"]


@pytest.mark.slow
def test_a_key_that_is_wider_than_the_uploads_is_refused_and_the_advice_keeps_every_row(mesh, developer):
    def errors(files):
        return [each.message for each in check_draft(draft, files, developer).problems if each.severity == "error"]

    def widened(files):
        return with_metadata(filled(files, "columns", "schema.1", primary_key=True), "version", "2.0.0")

    files = product(inputs=[upload_input(mode="append", primary_key=["id"])])
    orders = mesh.deploy(files)
    orders.upload("id,amount\n1,5\n")
    draft = draft_of(orders.product, actor=developer)
    overwrites = "An uploaded row replaces the one with the same id, even if it differs in amount."
    assert overwrites in errors(widened(files))
    with pytest.raises(Invalid, match=overwrites):
        mesh.deploy(widened(files))

    files = filled(files, "inputs", "inputs.0.ingestion_config", primary_key="id\namount")
    mesh.deploy(with_metadata(files, "version", "1.1.0"))
    assert overwrites not in errors(widened(files))
    orders = mesh.deploy(widened(files))
    orders.upload("id,amount\n1,7\n")
    assert [row["amount"] for row in orders.rows()] == [5, 7]


def test_the_null_mask_is_shown_kept_set_and_removed_by_a_columns_form():
    def masks(files):
        return load(files).output.masks

    files = filled(product(), "columns", "schema.1", mask="null")
    unquoted = files | {"output.yaml": re.sub("['\"]null['\"]", "null", files["output.yaml"])}
    assert masks(files) == masks(filled(unquoted, "columns", "schema.1", description="Paid.")) == {"amount": "null"}
    assert masks(filled(unquoted, "columns", "schema.1", mask="")) == {}
