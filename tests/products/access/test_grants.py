from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from playwright.sync_api import expect

from products.access.actions import approve_request, deny_request, grant_access, request_access, revoke_grant
from products.access.approvers import requests_waiting_for
from products.access.models import Grant
from products.access.queries import can_read
from tenants.errors import Conflict, Forbidden, Invalid
from tenants.models import Role
from tests.support.command import akili_as
from tests.support.people import make_member
from tests.support.products import deploy, product
from tests.support.web import Api, signed_in


@pytest.fixture
def salaries(developer):
    return deploy(product("salaries", classification="confidential"), actor=developer).product


@pytest.fixture
def report(salaries, developer, analyst, analysts):
    """The analysts' product, built on platform-team's salaries."""
    grant_access(salaries, analysts, actor=developer)
    files = product("report", inputs=["salaries"], owner="analysts", classification="confidential")
    return deploy(files, actor=analyst).product


def test_a_first_deploy_grants_the_owning_team_or_the_deployer_visibly(salaries, developer):
    deploy(product("diagnoses", classification="restricted"), actor=developer)
    api = Api(make_member())
    [team], [person] = api.data("/products/salaries/grants"), api.data("/products/diagnoses/grants")
    assert (team["team"], team["status"], team["reason"]) == ("platform-team", "active", "Owns the product.")
    assert (person["user"], person["team"]) == (developer.email, None)
    assert api.data("/products/diagnoses/readers") == [{"email": developer.email, "why": "Granted by name"}]


def test_a_later_deploy_gives_nobody_a_grant_and_undoes_no_revocation(salaries, developer):
    revoke_grant(salaries.grants.get(), actor=developer)
    deploy(product("salaries", classification="confidential", version="1.0.1"), actor=developer)
    assert not can_read(developer, salaries)


def test_a_request_opens_nothing_until_the_owning_team_approves(salaries, developer, viewer, analyst, analysts):
    asked = request_access(salaries, reason="For the budget.", team=analysts, actor=analyst)
    assert (list(requests_waiting_for(developer)), list(requests_waiting_for(viewer))) == ([asked], [])
    for outsider in (analyst, viewer):
        with pytest.raises(Forbidden):
            approve_request(asked, actor=outsider)
    assert not can_read(analyst, salaries)
    approve_request(asked, actor=developer)
    assert can_read(analyst, salaries)
    assert not requests_waiting_for(developer)


def test_a_denied_request_stays_denied_and_can_be_made_anew(salaries, developer, analyst):
    asked = request_access(salaries, reason="Curious.", actor=analyst)
    with pytest.raises(Conflict, match="already asked"):
        request_access(salaries, reason="Still curious.", actor=analyst)
    deny_request(asked, note="Use the report.", actor=developer)
    with pytest.raises(Conflict, match="it is denied"):
        approve_request(asked, actor=developer)
    assert request_access(salaries, reason="For the audit.", actor=analyst).status == "pending"


def test_a_grant_is_renewed_without_a_gap_and_leaves_only_one_to_revoke(salaries, developer, analyst):
    soon = timezone.now() + timedelta(days=1)
    first = grant_access(salaries, analyst, expires_at=soon, actor=developer)
    assert grant_access(salaries, analyst, expires_at=soon, actor=developer) == first
    renewal = request_access(salaries, reason="The audit goes on.", actor=analyst)
    assert can_read(analyst, salaries)
    assert approve_request(renewal, actor=developer).expires_at is None
    revoke_grant(renewal, actor=developer)
    assert not can_read(analyst, salaries)


def test_requests_that_make_no_sense_are_refused(salaries, developer, analyst, analysts, marketer):
    diagnoses = deploy(product("diagnoses", classification="restricted"), actor=developer).product
    with pytest.raises(Invalid, match="what you need"):
        request_access(salaries, reason=" ", actor=analyst)
    with pytest.raises(Forbidden, match="member of analysts"):
        request_access(salaries, reason="For them.", team=analysts, actor=marketer)
    with pytest.raises(Invalid, match="named people"):
        grant_access(diagnoses, analysts, actor=developer)
    with pytest.raises(Invalid, match="future"):
        grant_access(salaries, analysts, expires_at=timezone.now(), actor=developer)
    api = Api(developer)
    for body in ({}, {"team": "analysts", "user": analyst.email}, {"team": "nobody"}, {"user": "no@example.com"}):
        assert api.post("/products/salaries/grants", body).status_code == 422
    assert not Grant.objects.filter(first=False)


def test_an_admin_may_stand_in_for_the_owner_but_not_to_their_own_benefit(salaries, analysts):
    admin = make_member(Role.ADMIN, "office")
    assert grant_access(salaries, analysts, actor=admin).status == "active"
    for themselves in (admin, admin.teams.get()):
        with pytest.raises(Forbidden, match="platform-team to decide"):
            grant_access(salaries, themselves, actor=admin)
    assert not can_read(admin, salaries)


def test_a_grant_on_a_derived_product_needs_the_source_teams_approval_too(report, developer, analyst, marketer):
    soon, later = timezone.now() + timedelta(days=1), timezone.now() + timedelta(days=9)
    grant = grant_access(report, marketer, expires_at=soon, actor=analyst)
    assert (grant.status, grant.waiting_for) == ("pending", ["platform-team"])
    with pytest.raises(Forbidden):
        approve_request(grant, actor=make_member(Role.ADMIN))
    assert not can_read(marketer, report)
    assert approve_request(grant, expires_at=later, actor=developer).expires_at == soon
    assert can_read(marketer, report)
    revoke_grant(grant, actor=developer)
    assert not can_read(marketer, report)


def test_the_source_team_still_approves_grants_after_the_input_is_dropped(report, analyst, marketer):
    deploy(product("report", owner="analysts", classification="confidential", version="1.1.0"), actor=analyst)
    assert grant_access(report, marketer, actor=analyst).waiting_for == ["platform-team"]


def test_a_new_sensitive_input_suspends_earlier_grants_here_and_below(salaries, developer, analyst, analysts, marketer):
    usual = {"owner": "analysts", "classification": "confidential"}
    deploy(product("report", **usual), actor=analyst)
    below = deploy(product("summary", inputs=["report"], **usual), actor=analyst).product
    grant = grant_access(below, marketer, actor=analyst)
    grant_access(salaries, analysts, actor=developer)

    deploy(product("report", inputs=["salaries"], version="1.1.0", **usual), actor=analyst)

    assert (can_read(analyst, below), can_read(marketer, below)) == (True, False)
    approve_request(grant, actor=developer)
    assert can_read(marketer, below)


def test_a_request_is_seen_only_by_those_whom_it_concerns(salaries, developer, analyst, marketer):
    request_access(salaries, reason="For the merger.", actor=analyst)
    for member, sees in ((developer, True), (analyst, True), (marketer, False)):
        assert bool(Api(member).data("/products/salaries/access-requests")) == sees
        assert ("For the merger." in signed_in(member).get("/products/sales/salaries/access").text) == sees


def test_the_lists_of_grants_take_no_more_queries_as_they_grow(salaries, developer):
    client, counts = signed_in(developer), []
    for _ in range(2):
        for _ in range(3):
            request_access(salaries, reason="Please.", actor=make_member())
            grant_access(salaries, make_member(), actor=developer)
        with CaptureQueriesContext(connection) as queries:
            for path in ("/products/sales/salaries/access", "/requests", "/my-access"):
                assert client.get(path).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_the_command_asks_approves_lists_and_revokes(salaries, developer, analyst, live_server):
    asker, owner = akili_as(analyst, live_server), akili_as(developer, live_server)
    number = asker("grant", "request", "salaries", "--reason", "Budget", "--team", "analysts", "--json").json["id"]
    assert "Budget" in owner("grant", "inbox").out
    assert "for analysts, is active" in owner("grant", "approve", number, "--expires-at", "2999-01-01").out
    assert {"email": analyst.email, "why": "Granted to analysts"} in asker(
        "grant", "readers", "salaries", "--json"
    ).json
    assert owner("grant", "revoke", number).code == 0
    assert not can_read(analyst, salaries)


@pytest.mark.slow
def test_request_approve_read_and_revoke_in_a_browser(mesh, developer, analyst, page_as):
    mesh.deploy(product("salaries", classification="confidential")).upload("id,amount\n1,987\n")
    asker, owner = page_as(analyst), page_as(developer)

    asker.goto("/products/sales/salaries/rows")
    asker.get_by_role("link", name="Request access").first.click()
    asker.get_by_label("What do you need it for?").fill("<b>Next year's budget</b>")
    expect(asker.get_by_label("Who is it for?").locator("option:checked")).to_have_text("Only me")
    asker.get_by_label("Who is it for?").select_option("analysts")
    asker.get_by_role("button", name="Send request").click()
    expect(asker.get_by_text("Your request is waiting for platform-team")).to_be_visible()

    owner.goto("/requests")
    expect(owner.get_by_text("<b>Next year's budget</b>").first).to_be_visible()
    owner.get_by_role("button", name="Approve").click()
    owner.get_by_label("Last day").fill("2999-01-31")
    owner.get_by_role("dialog").get_by_role("button", name="Approve").click()
    expect(owner.get_by_text("analysts can now read salaries.")).to_be_visible()

    asker.goto("/products/sales/salaries/rows")
    expect(asker.get_by_role("cell", name="987")).to_be_visible()

    owner.goto("/products/sales/salaries/access")
    owner.get_by_role("row").filter(has_text="Until 31 Jan 2999").get_by_role("button", name="Revoke").click()
    owner.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(owner.get_by_text("Ended the grant on salaries for analysts.")).to_be_visible()
    assert asker.reload().status == 403


@pytest.mark.slow
def test_a_grant_that_needs_two_teams_opens_with_the_second_approval(mesh, report, analyst, marketer, page_as):
    mesh["salaries"].upload("id,amount\n1,987\n")
    asker, reader = page_as(marketer), Api(marketer)
    asker.goto("/products/sales/report/rows")
    asker.get_by_role("link", name="Request access").first.click()
    asker.get_by_label("What do you need it for?").fill("The campaign's budget")
    asker.get_by_role("button", name="Send request").click()
    expect(asker.get_by_text("Your request is waiting for")).to_contain_text("platform-team")

    for approver in map(page_as, [analyst, mesh.actor]):
        assert reader.get("/products/report/data").status_code == 403
        approver.goto("/requests")
        approver.get_by_role("button", name="Approve").click()
        approver.get_by_role("dialog").get_by_role("button", name="Approve").click()
        expect(approver.get_by_role("button", name="Approve")).to_have_count(0)

    asker.goto("/products/sales/report/rows")
    expect(asker.get_by_role("cell", name="987")).to_be_visible()
    assert [reader.get(f"/products/{name}/data").status_code for name in ("report", "salaries")] == [200, 403]


def test_a_day_given_as_an_expiry_is_the_last_day_of_access(salaries, developer, analyst):
    day = (timezone.now() + timedelta(days=3)).date()
    made = Api(developer).post("/products/salaries/grants", {"user": analyst.email, "expires_at": str(day)})
    assert made.json()["data"]["expires_at"] == f"{day}T23:59:59Z"
