"""One person in two tenants that use the same names: two tabs, and a removal while a form is open."""

from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from django.urls import resolve, reverse
from django.utils import timezone
from playwright.sync_api import expect

from products.editor.drafts import draft_of
from products.editor.models import Draft
from products.runs.models import Run
from tenants.actions import remove_member
from tenants.addresses import tenant_slug_in
from tenants.models import AuditEntry, Member, Token
from tenants.scoping import across_tenants, in_tenant
from tenants.web.middleware import NOT_A_MEMBER
from tests.access_cases.scenario import make_twin, populate
from tests.portal.pages.test_every_page import addresses
from tests.support.mesh import Mesh
from tests.support.people import add_to_current_tenant, make_tenant
from tests.support.products import product

SALARIES = product("salaries", classification="confidential")
FORMS = "form:is([method], [action], [hx-post])"


@pytest.fixture
def both(mesh, developer, work):
    """`developer` has a product called salaries in each tenant."""
    ours = mesh.deploy(SALARIES)
    with in_tenant(other := make_tenant()):
        theirs = Mesh(add_to_current_tenant(developer, "platform-team"), work).deploy(SALARIES)
    return SimpleNamespace(ours=ours, theirs=theirs, other=other)


def test_two_tabs_each_stay_in_their_own_tenant(both, tenant, developer, page_as):
    both.ours.upload("id,amount\n1,1111\n2,1112\n")
    with in_tenant(both.other):
        both.theirs.upload("id,amount\n1,2221\n2,2222\n")

    first = page_as(developer)
    first.goto("/products/sales/salaries/rows")
    first.get_by_role("link", name=tenant.display_name).click()
    second = first.context.new_page()
    second.goto(reverse("tenants:tokens"))
    third = first.context.new_page()
    third.goto(first.url)
    third.locator(".topbar summary").click()
    third.get_by_role("link", name=f"Switch to {both.other}").click()
    third.goto(f"/t/{both.other.slug}/products/sales/salaries/rows")
    expect(third.get_by_role("cell", name="2221")).to_be_visible()

    first.get_by_label("Sort by").select_option("-amount")
    expect(first.locator("tbody tr").first).to_contain_text("1112")
    with first.expect_download() as download:
        first.get_by_role("button", name="CSV").click()
    assert download.value.path().read_text("utf-8-sig").split()[1:] == ["2,1112", "1,1111"]

    second.get_by_label("Name").fill("laptop")
    second.get_by_role("button", name="Make token").dblclick()
    expect(second.get_by_text("Copy the new token now")).to_be_visible()
    second.reload()
    expect(second.get_by_text("This form was already sent")).to_be_visible()
    with across_tenants():
        assert Token.objects.get().tenant == tenant


def test_a_file_picked_after_a_removal_goes_nowhere(both, admin, developer, page_as):
    page = page_as(developer)
    page.goto(reverse("runs:upload", args=["sales", "salaries"]))
    remove_member(developer, actor=admin)
    file = {"name": "salaries.csv", "mimeType": "text/csv", "buffer": b"id,amount\n1,1111\n"}
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_role("alert").filter(has_text=NOT_A_MEMBER)).to_be_visible()
    with across_tenants():
        assert not Run.objects.exists()


@pytest.mark.slow
def test_text_typed_after_a_removal_is_saved_in_neither_tenant(both, admin, developer, page_as):
    page = page_as(developer)
    page.goto(draft_of(both.ours.product, actor=developer).get_absolute_url())
    remove_member(developer, actor=admin)
    page.locator(".cm-content").press("Control+End")
    with page.expect_response(lambda answer: answer.request.method == "POST"):
        page.keyboard.insert_text("# our secret")
    expect(page.get_by_text("may no longer edit")).to_be_visible()

    page.goto(f"/t/{both.other.slug}/products/sales/salaries/edit")
    expect(page.locator("#status")).to_have_text("Saved")
    expect(page.locator(".cm-content")).not_to_contain_text("our secret")
    with across_tenants():
        assert ["our secret" in str(draft.files) for draft in Draft.objects.all()] == [False, False]


def open_whole(page, address):
    """Some forms are in parts that load after the page."""
    page.goto(address)
    expect(page.locator(".htmx-request")).to_have_count(0)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_each_form_on_each_page_is_refused_after_a_removal(tenant, work, page_as):
    cast, pages, tried = populate(work), {}, set()
    visits = [(role, address) for role, address in dict.fromkeys(addresses(cast)) if tenant_slug_in(address)]
    twin = make_twin(cast)
    with in_tenant(twin):
        entries = AuditEntry.objects.count()

    for role, address in visits:
        page = pages[role] = pages.get(role) or page_as(cast[role])
        open_whole(page, address)
        targets = page.locator(FORMS).evaluate_all(
            "forms => forms.map(form => [form.method, new URL(form.getAttribute('action') ?? '', location).pathname])"
        )
        for index, (method, path) in enumerate(targets):
            if (form := (method, resolve(path).view_name)) in tried or form[1] == "account_logout":
                continue
            tried.add(form)
            open_whole(page, address)
            # Not the action, which would end the teams and grants that the next page needs.
            member = Member.objects.filter(pk=cast[role].pk)
            member.update(removed_at=timezone.now())
            with page.expect_response(lambda answer: answer.status == 404) as refused:
                page.locator(FORMS).nth(index).evaluate("form => { form.noValidate = true; form.requestSubmit() }")
            assert tenant_slug_in(urlsplit(refused.value.url).path) == tenant.slug, form
            expect(
                page.get_by_text(NOT_A_MEMBER).or_(page.get_by_text("may no longer edit")).locator("visible=true").first
            ).to_be_visible()
            member.update(removed_at=None)

    assert len(tried) > 40
    with in_tenant(twin):
        assert AuditEntry.objects.count() == entries
