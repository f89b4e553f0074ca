import re

import pytest
from playwright.sync_api import expect

from portal.notifications.models import Notice
from products.access.actions import grant_access, open_table, revoke_grant
from products.access.mask_origins import masks_opened_by
from products.access.models import Clearance, Grant
from products.deploys import actions as deploys
from tenants.errors import Refused
from tests.support.products import product
from tests.support.web import Api, signed_in

PEOPLE = "id,email,city\n1,ada@example.com,Oslo\n2,bo@example.org,Lund\n"
DOMAINS = "SELECT id, split_part(email, '@', 2) AS contact FROM people"
CLEARED = {"cleared": "A domain names no person."}


def people(mask="hash", **metadata):
    email = {"type": "string"} | ({"mask": mask} if mask else {})
    return product("people", columns={"id": "integer", "email": email, "city": "string"}, **metadata)


def contacts(sql="SELECT id, email AS contact FROM people", contact=None, *, name="contacts", of="people", **more):
    columns = {"id": "integer", "contact": {"type": "string", **(contact or {})}}
    return product(name, inputs=[of], columns=columns, sql=sql, **{"owner": "analysts", **more})


def read(member, name="contacts"):
    answer = Api(member).post("/query", {"sql": f"SELECT contact FROM {name} ORDER BY id"})
    return [row["contact"] for row in answer.json()["data"]]


def errors(*folders, actor):
    return {each.code: each for each in deploys.make_plan(folders, actor=actor).report.errors}


def is_hashed(values):
    return bool(values) and all(re.fullmatch(r"h_[0-9a-f]{32}", each) for each in values)


@pytest.fixture
def unmasked(mesh, developer, analysts):
    """The analysts' grant that opens the addresses."""
    source = mesh.deploy(people())
    source.upload(PEOPLE)
    return grant_access(source.product, analysts, unmask=["email"], actor=developer)


def test_a_column_derived_from_an_unmasked_one_must_hide_as_much(developer, analyst, analysts):
    def refusal(*args, mask="last_four", **more):
        found = errors(people(mask), contacts(*args, **{"owner": "platform-team", **more}), actor=developer)
        return found["mask_needed"].message if found else None

    assert refusal().startswith("contact is derived from email of people, which is masked with last_four.")
    assert refusal(contact={"mask": "last_four"}) is None
    assert refusal("SELECT id, left(email, 4) AS contact FROM people", {"mask": "last_four"}).endswith("more of it.")
    assert refusal(contact={"mask": "hash"}, mask="redact")
    assert refusal("SELECT id, lower(email) AS contact FROM people", {"mask": "hash"}, mask="hash") is None
    assert refusal("SELECT id, city AS contact FROM people WHERE email LIKE '%.com'") is None
    assert refusal(None, python="def transform(inputs, context): ...").startswith("Python's columns cannot be traced")
    assert refusal(DOMAINS, CLEARED) is None  # its own team's mask


def test_a_new_mask_reaches_every_product_below_at_once_with_its_history(mesh, developer, analyst, marketer):
    source = mesh.deploy(people(mask=None))
    source.upload(PEOPLE)
    mesh.deploy(contacts(), actor=analyst).run(actor=analyst)
    first = mesh["contacts"].table.snapshot_id
    loud = "SELECT id, upper(contact) AS contact FROM contacts"
    mesh.deploy(contacts(loud, name="loud", of="contacts", owner="marketing"), actor=marketer).run(actor=marketer)
    towns = mesh.deploy(contacts("SELECT id, city AS contact FROM people", name="towns"), actor=analyst)
    # Its rows are no longer derived from the address, but its history is.
    mesh.deploy(contacts("SELECT id, city AS contact FROM people", version="1.0.1"), actor=analyst, work=False)

    [entry] = deploys.make_plan([people(version="1.0.1")], actor=developer).report.products
    assert "This also masks what is derived from it, at once, in: contacts." in entry.notes
    assert "These read it masked from their next run, also in joins and filters: contacts, towns." in entry.notes
    mesh.deploy(people(version="1.0.1"), work=False)
    [entry] = deploys.make_plan([contacts(version="1.0.2")], actor=analyst).report.products
    assert "Its runs read people as its grants allow: every row, with email masked." in entry.notes
    assert is_hashed(read(marketer))
    assert is_hashed(read(analyst))  # who own it, but may not see its source
    assert read(marketer, "loud") == ["[REDACTED]"] * 2
    assert "example" not in Api(marketer).get("/products/contacts/data", as_of=first).text
    assert towns.product.masks == {}
    assert open_table(analyst, mesh["contacts"].product, via="test").may_see_messages
    mesh.work(queues=["control"])
    assert [each.member for each in Notice.objects.filter(alert__title="The masks of people changed")] == [analyst]

    [entry] = deploys.plan_restore(source.product.versions.get(number="1.0.0"), actor=developer).report.products
    assert "mask" not in "".join(each.description for each in entry.changes)
    mesh.deploy(people(mask=None, version="1.0.2"), work=False)
    assert read(marketer, "loud") == ["ADA@EXAMPLE.COM", "BO@EXAMPLE.ORG"]


def test_a_later_grant_cannot_leak_through_a_product_that_was_deployed_on_masked_values(
    mesh, developer, analyst, analysts, marketer
):
    source = mesh.deploy(people())
    source.upload(PEOPLE)
    below = mesh.deploy(contacts(), actor=analyst)
    below.run(actor=analyst)
    hashes = read(marketer)
    assert is_hashed(hashes)
    assert open_table(marketer, below.product, via="test").may_see_values

    grant = grant_access(source.product, analysts, unmask=["email"], actor=developer)
    assert below.run(actor=analyst).status == "succeeded"
    assert (read(analyst), read(marketer)) == (["ada@example.com", "bo@example.org"], hashes)
    assert grant_access(below.product, marketer, unmask=["contact"], actor=analyst).waiting_for == ["platform-team"]
    assert masks_opened_by(Grant(product=below.product, row_filter="contact LIKE 'a%'")) == {source.product}

    revoke_grant(grant, actor=developer)
    assert read(analyst) == hashes
    assert below.run(actor=analyst).status == "succeeded"
    assert read(marketer) == hashes  # masked twice, and it still joins


def test_the_messages_of_a_product_that_reads_a_masked_column_stay_with_its_team(mesh, unmasked, analyst, marketer):
    below = mesh.deploy(contacts("SELECT id, city AS contact FROM people WHERE email::INT > 0"), actor=analyst)
    run = below.run(actor=analyst)
    assert "@example" in Api(analyst).get(f"/runs/{run.pk}").text
    assert "@example" not in Api(marketer).get(f"/runs/{run.pk}").text
    assert open_table(marketer, below.product, via="test").is_unrestricted


def test_another_teams_mask_is_cleared_only_by_that_team_and_for_that_logic(
    mesh, unmasked, developer, analyst, marketer
):
    files = contacts(DOMAINS, CLEARED)
    assert "only if platform-team agrees" in errors(files, actor=analyst)["clearance_needed"].message
    plan = deploys.make_plan([files], actor=analyst)
    page = signed_in(analyst).post(f"/plans/{plan.pk}/clearances", follow=True)
    assert "Plan again once platform-team has answered." in page.text
    [asked] = Api(analyst).post(f"/plans/{plan.pk}/clearances").json()["data"]
    assert (Clearance.objects.count(), asked["logic"], asked["source_columns"]) == (1, DOMAINS, ["email"])
    assert Api(analyst).post(f"/clearances/{asked['id']}/approve").status_code == 403
    assert "A domain names no person." in signed_in(developer).get(f"/clearances/{asked['id']}").text
    assert Api(developer).post(f"/clearances/{asked['id']}/approve").json()["data"]["status"] == "active"

    mesh.deploy(files, actor=analyst).run(actor=analyst)
    assert read(marketer) == ["example.com", "example.org"]
    with pytest.raises(Refused, match="only if platform-team agrees"):
        mesh.deploy(contacts(contact=CLEARED, version="1.0.1"), actor=analyst)

    Api(developer).post(f"/clearances/{asked['id']}/revoke", {"note": "One domain is one person."})
    assert read(marketer) == ["[REDACTED]"] * 2
    again = errors(contacts(DOMAINS, CLEARED, version="1.0.1"), actor=analyst)["clearance_needed"]
    assert "One domain is one person." in again.fix


def test_a_team_cannot_clear_another_teams_mask_by_way_of_its_own_product(unmasked, analyst):
    domains = contacts("SELECT id, right(contact, 3) AS contact FROM contacts", CLEARED, name="domains", of="contacts")
    found = errors(contacts(contact={"mask": "hash"}), domains, actor=analyst)
    assert "only if platform-team agrees, which owns people" in found["clearance_needed"].message


def test_a_team_clears_its_own_mask_by_deploying_and_a_dropped_column_stays_masked(mesh, marketer):
    mesh.deploy(people(), contacts(DOMAINS, CLEARED, owner="platform-team"))
    mesh["people"].upload(PEOPLE)
    assert read(marketer) == ["example.com", "example.org"]
    assert Clearance.objects.get().state == "active"
    mesh.deploy(product("people", columns={"id": "integer"}, version="2.0.0"), force=True, work=False)
    assert mesh["people"].product.masks == {"email": "hash"}


@pytest.mark.slow
def test_a_clearance_is_asked_for_on_the_plan_and_given_from_the_inbox(mesh, unmasked, developer, analyst, page_as):
    mesh.deploy(contacts(contact={"mask": "hash"}), actor=analyst)
    plan = deploys.make_plan([contacts(DOMAINS, CLEARED, version="1.0.1")], actor=analyst)
    asking, deciding = page_as(analyst), page_as(developer)
    asking.goto("/products/sales/contacts/access")
    expect(asking.get_by_role("row", name="contact hash people")).to_be_visible()
    asking.goto(f"/plans/{plan.pk}")
    asking.get_by_role("button", name="Ask for clearance").click()
    expect(asking.get_by_text("Your request is with platform-team.")).to_be_visible()
    deciding.goto("/requests")
    deciding.get_by_role("link", name="contact of sales.contacts").click()
    deciding.get_by_role("button", name="Approve").click()
    expect(deciding.get_by_text("Cleared by")).to_be_visible()
    asking.get_by_role("button", name="Plan again").click()
    expect(asking.get_by_text("Ready to deploy")).to_be_visible()
