import io
import zipfile
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from products.access.actions import grant_access, revoke_grant
from products.editor import archives, tasks
from products.editor.drafts import Edit, draft_of, save_draft, start_draft
from products.editor.models import Draft, Job, Sample
from products.editor.queries import drafts_for
from products.previews.models import Preview
from products.previews.tasks import delete_expired_previews
from products.runs.models import Run
from tenants.errors import Invalid
from tenants.models import Team
from tests.engine.manifests.sample_product import corrupted, edited
from tests.support.people import make_member
from tests.support.products import check, product
from tests.support.web import signed_in

SQL = "logic/transform.sql"
HTMX = {"HX-Request": "true"}


def upload(name, content):
    return SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)


def zip_of(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        for path, text in files.items():
            writer.writestr(path, text)
    return upload("product.zip", archive.getvalue())


def preview_page(client, draft, work, **files):
    client.post(f"/drafts/{draft.pk}/preview", files)
    work()
    return client.get(f"/drafts/{draft.pk}/preview", headers=HTMX).text


def test_an_exported_draft_imports_as_the_same_files(developer):
    files = product(files={"checks/own.py": "# Größe\n"})
    exported = signed_in(developer).get(f"/drafts/{start_draft(files, actor=developer).pk}/export")
    assert exported["Content-Disposition"] == 'attachment; filename="orders.zip"'
    assert archives.from_uploads([upload("orders.zip", exported.content)]) == files


def test_a_zip_made_on_a_mac_or_windows_gives_only_the_products_files(developer):
    saved = {f"work\\orders\\{path}": "\ufeff" + text.replace("\n", "\r\n") for path, text in product().items()}
    others = {"__MACOSX/work/orders/._product.yaml": b"\0\5", "work/orders/tests/fixtures/rows.csv": "id", "a.sql": ""}
    assert start_draft(archives.from_uploads([zip_of(saved | others)]), actor=developer).files == product()


def test_loose_code_files_are_put_where_the_manifests_look_for_them():
    files = product(compute={"entrypoint": "sql/main.sql"}, files={"checks/own.py": "def check(df, context): ..."})
    files["sql/main.sql"] = files.pop(SQL)
    assert archives.from_uploads(upload(Path(path).name, text) for path, text in files.items()) == files


@pytest.mark.parametrize("between", ["", "---\n", "\n\n", "```\n```yaml\n"])
def test_pasted_manifests_are_told_apart_by_their_kind(between):
    files = product(python="def transform(inputs, context):\n    return inputs['rows']\n")
    manifests = between.join(text for path, text in reversed(files.items()) if path.endswith(".yaml"))
    assert archives.from_pasted(manifests, files["logic/transform.py"]) == files


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (lambda: upload("a.zip", "not a zip"), "cannot be unpacked"),
        (lambda: zip_of({"a/product.yaml": "", "b/product.yaml": ""}), "2 products"),
        (lambda: zip_of({"product.yaml": "", "a.sql": " " * (21 * 2**20)}), "AKILI_MAX_FOLDER_BYTES"),
        (lambda: zip_of({"product.yaml": "", "/etc/a.sql": ""}), "not a file&#x27;s path"),
        (lambda: upload("product.yaml", "name:\n é".encode("latin-1")), "product.yaml:2: This line is not UTF-8"),
        (lambda: upload("rows.csv", "id"), "From a file"),
    ],
)
def test_files_that_cannot_be_imported_get_their_cause_and_leave_no_draft(developer, file, cause):
    response = signed_in(developer).post("/new/manifests", {"files": file()})
    assert (response.status_code, cause in response.text, Draft.objects.count()) == (422, True, 0)


def test_text_that_cannot_be_stored_is_refused_and_the_draft_stays(developer):
    draft = start_draft(product(), actor=developer)
    with pytest.raises(Invalid, match=f"{SQL}:1"):
        save_draft(draft, {SQL: Edit(draft.files[SQL], "\0")}, actor=developer)
    assert Draft.objects.get().files == product()


def test_a_new_draft_is_shared_with_its_owning_team_unless_it_is_restricted(developer, viewer):
    shared = start_draft(product(), actor=developer)
    private = start_draft(product("pay", classification="restricted"), actor=developer)
    assert set(drafts_for(developer)) == {shared, private}
    assert list(drafts_for(make_member("developer", "platform-team"))) == [shared]
    assert list(drafts_for(make_member("developer", "other-team"))) == list(drafts_for(viewer)) == []


def test_a_draft_stops_being_shared_once_it_says_restricted_even_while_it_has_errors(developer):
    draft = start_draft(product(), actor=developer)
    faulty = product(classification="restricted", description="short")["product.yaml"]
    save_draft(draft, {"product.yaml": Edit(draft.files["product.yaml"], faulty)}, actor=developer)
    assert list(drafts_for(make_member("developer", "platform-team"))) == []


def test_a_products_draft_follows_its_deploys_until_both_change_a_file_and_then_says_that_it_is_behind(developer, mesh):
    orders = mesh.deploy(product())
    draft_of(orders.product, actor=developer)
    mesh.deploy(product(version="1.0.1"))
    draft = draft_of(orders.product, actor=developer)
    assert draft.files == product(version="1.0.1")

    mine = {SQL: f"-- Mine\n{draft.files[SQL]}"}
    save_draft(draft, {SQL: Edit(draft.files[SQL], mine[SQL])}, actor=developer)
    theirs = {"description": "Described by someone else."}
    mesh.deploy(product(version="1.0.2", **theirs))
    draft.refresh_from_db()
    assert (draft.based_on, draft.files) == ("1.0.2", {**product(version="1.0.3", **theirs), **mine})

    mesh.deploy({**product(version="1.0.3"), SQL: f"-- Theirs\n{product()[SQL]}"})
    assert draft_of(orders.product, actor=developer).files == draft.files
    assert "1.0.3 was deployed after this draft was begun" in signed_in(developer).get(draft.get_absolute_url()).text


def test_a_draft_that_cannot_be_planned_is_kept_and_told_why(developer):
    draft = start_draft(product(sql="SELEC"), actor=developer)
    page = signed_in(developer).post(f"/drafts/{draft.pk}/plan", follow=True)
    assert "No plan can be made yet" in page.text
    assert Draft.objects.get().files[SQL] == "SELEC"


def test_a_preview_shows_rows_and_failed_checks_and_publishes_nothing(developer, mesh, work):
    mesh.deploy(product()).upload("id,amount\n1,4321\n")
    runs = Run.objects.count()
    draft = start_draft(
        product("small", inputs=["orders"], checks=[check("range", column="amount", max=9)]), actor=developer
    )
    page = preview_page(signed_in(developer), draft, work)
    assert "small would publish nothing: range_amount failed" in page
    assert "4321" in page
    assert Run.objects.count() == runs


def test_a_live_product_can_be_tried_and_completed_before_anything_is_changed(developer, mesh, work):
    mesh.deploy(product()).upload("id,amount\n1,4321\n")
    draft = draft_of(mesh.deploy(product("below", inputs=["orders"])).product, actor=developer)
    client = signed_in(developer)
    assert "4321" in preview_page(client, draft, work)
    assert client.get(f"/drafts/{draft.pk}/files").json()["vocabulary"]["inputs"]["orders"]["columns"] == [
        "id",
        "amount",
    ]


@pytest.mark.slow
def test_whatever_is_typed_is_answered_with_problems_or_a_refusal(developer, mesh):
    mesh.deploy(product("ships", domain="harbour", columns={"ship_id": "integer", "flag": "string"}))
    live = {"owner: port-team": "owner: platform-team", "restricted": "internal"}
    files = edited(*live.items())
    draft, client = draft_of(mesh.deploy(files).product, actor=developer), signed_in(developer)

    @given(corrupted(files), st.sets(st.sampled_from(sorted(files)), max_size=1))
    def holds(typed, removed):
        draft.refresh_from_db()
        now = typed | dict.fromkeys(removed)
        edits = {path: {"was": draft.files.get(path), "now": text} for path, text in now.items()}
        answer = client.post(f"/drafts/{draft.pk}/files", edits, content_type="application/json").json()
        assert "problems" in answer or "refusal" in answer

    holds()


def test_preview_rows_are_hidden_on_revocation_and_deleted_after_a_day(developer, mesh, work):
    orders = mesh.deploy(product(classification="confidential"))
    orders.upload("id,amount\n1,4321\n")
    analyst = make_member("developer", "analysts")
    client, draft = signed_in(analyst), start_draft(product("mine", inputs=["orders"], owner="analysts"), actor=analyst)
    assert "4321" not in preview_page(client, draft, work)

    grant = grant_access(orders.product, Team.objects.get(slug="analysts"), actor=developer)
    assert "4321" in preview_page(client, draft, work)
    revoke_grant(grant, actor=developer)
    assert "4321" not in client.get(draft.get_absolute_url()).text
    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        delete_expired_previews()
    assert not Preview.objects.exists()


def test_a_sample_is_for_the_one_who_added_it_and_goes_with_the_draft(developer, work):
    draft, client = start_draft(product(), actor=developer), signed_in(developer)
    assert "4321" in preview_page(client, draft, work, **{"sample-rows": upload("a.csv", "id,amount\n1,4321\n")})
    assert "4321" not in preview_page(signed_in(make_member("developer", "platform-team")), draft, work)

    stored = Path(Sample.objects.get().location)
    client.post(f"/drafts/{draft.pk}/discard")
    work()
    assert not stored.exists()


def test_a_file_tried_on_a_live_product_is_never_published(developer, mesh, work):
    orders = mesh.deploy(product())
    orders.upload("id,amount\n1,1\n")
    draft, newer = draft_of(orders.product, actor=developer), product(version="1.0.1")
    save_draft(draft, {path: Edit(draft.files[path], text) for path, text in newer.items()}, actor=developer)
    preview_page(signed_in(developer), draft, work, **{"sample-rows": upload("a.csv", "id,amount\n2,2\n")})
    mesh.deploy(newer)
    assert (orders.rows(), Draft.objects.count(), Sample.objects.count()) == ([{"id": 1, "amount": 1}], 0, 0)


def test_a_proposal_whose_message_was_lost_is_picked_up_by_the_sweep(developer, work, redis_client):
    answers = {"domain": "sales", "owner": "platform-team", "classification": "internal"}
    signed_in(developer).post("/new/file", answers | {"file": upload("rows.json", '[{"id": 1, "tags": ["a"]}]')})
    redis_client.flushdb()
    tasks.do_job.wake_due()
    work()
    assert "{name: id, type: integer, primary_key: true" in Job.objects.get().result["files"]["output.yaml"]


def test_a_proposal_is_never_classified_below_what_it_reads(developer, mesh):
    orders = mesh.deploy(product(classification="confidential"))
    answers = {"name": "mine", "domain": "sales", "owner": "platform-team", "classification": "public"}
    signed_in(developer).post("/new/consumer", answers | {"upstreams": orders.product.pk})
    assert "classification: confidential\n" in Draft.objects.get().files["product.yaml"]
