import re
from datetime import timedelta

import pytest
import time_machine
from django.core.management import call_command
from django.utils import timezone

from portal.local.ports import free_port
from tenants.actions import add_member, invite_again, issue_token, make_reset_link, remove_member
from tenants.addresses import with_tenant
from tenants.errors import Unavailable
from tenants.models import AuditEntry, Member, Role
from tenants.scoping import in_tenant
from tests.support.people import make_member, make_tenant
from tests.support.web import Api, signed_in
from tests.tenants.form_client import FormClient

PASSWORD = "a long enough phrase"


def sign_in(email, password=PASSWORD):
    client = FormClient()
    client.last = client.post("/accounts/login/", {"login": email, "password": password})
    return client


def is_signed_in(client):
    return client.get("/tokens", follow=True).resolver_match.view_name == "tenants:tokens"


def with_password(member):
    member.user.set_password(PASSWORD)
    member.user.save()
    return member


def link_in(message):
    return re.search(r"http://\S+", message.get_content())[0]


def reset_through(link, password):
    client = FormClient()
    form = client.get(link, follow=True)
    client.post(form.request["PATH_INFO"], {"password1": password, "password2": password})


def test_a_person_signs_in_whatever_the_case_of_their_address_and_that_is_logged(viewer):
    with_password(viewer)
    assert not is_signed_in(sign_in(viewer.email, "the wrong password"))
    client = sign_in(viewer.email.upper())
    assert is_signed_in(client)
    assert AuditEntry.objects.get(action="member.signed_in").actor == viewer
    client.post("/accounts/logout/")
    assert not is_signed_in(client)


def test_a_session_ends_a_week_after_its_sign_in_however_busy_it_is(viewer):
    start, client = timezone.now(), sign_in(with_password(viewer).user.email)
    with time_machine.travel(start + timedelta(days=6)):
        token = issue_token(viewer, name="laptop", actor=viewer).token
        revoke = with_tenant(f"/tokens/{token.pk}/revoke", viewer.tenant.slug)
        assert "Revoked" in client.post(revoke, follow=True).text
    with time_machine.travel(start + timedelta(days=7, minutes=1)):
        assert not is_signed_in(client)
        assert is_signed_in(sign_in(viewer.user.email))


def test_guessing_at_a_password_is_throttled(viewer):
    with_password(viewer)
    for attempt in range(5):
        sign_in(viewer.email, f"guess {attempt}")
    assert not is_signed_in(client := sign_in(viewer.email))
    assert "Too many failed" in client.last.text


def test_nobody_can_sign_up(db):
    assert FormClient().get("/accounts/signup/").status_code == 404


def test_with_no_mail_server_an_invitation_is_a_link_that_works_once(admin, team):
    page = signed_in(admin).post("/members/new", {"email": "New@Example.com", "role": "developer", "teams": team.slug})
    link, newcomer = page.context["link"], FormClient()
    assert "too short" in newcomer.post(link, {"password": "short"}).text
    newcomer.post(link, {"password": PASSWORD})
    assert is_signed_in(newcomer)
    assert is_signed_in(sign_in("new@example.com"))
    assert Member.objects.get(user__email="new@example.com").team_ids == [team.pk]
    assert FormClient().get(link).status_code == 404


def test_an_invitation_ends_after_a_week_or_when_it_is_replaced_or_withdrawn(admin):
    first = add_member("new@example.com", actor=admin)
    second = invite_again(first.member, actor=admin)
    assert [FormClient().get(each.link).status_code for each in (first, second)] == [404, 200]
    with time_machine.travel(timezone.now() + timedelta(days=8)):
        assert FormClient().get(second.link).status_code == 404
    remove_member(first.member, actor=admin)
    assert FormClient().get(second.link).status_code == 404


def test_an_invitation_that_has_run_out_says_expired_until_it_is_sent_again(admin):
    invited = add_member("new@example.com", actor=admin).member
    with time_machine.travel(timezone.now() + timedelta(days=9)):
        for page in ("/members", "/members/new@example.com"):
            text = signed_in(admin).get(page).text
            assert ("Expired" in text, "Invited" in text) == (True, False)
        assert Api(admin).data("/members/new@example.com")["status"] == "expired"
        assert invite_again(invited, actor=admin).member.status == "invited"


def test_an_invitation_never_opens_an_account_that_is_in_use(admin):
    with in_tenant(make_tenant()):
        person = with_password(make_member())
    link = add_member(person.email, actor=admin).link
    for holder in (FormClient(), signed_in(admin)):
        holder.post(link, {"password": "the admin's own choice"})
    assert not is_signed_in(sign_in(person.email, "the admin's own choice"))

    client = sign_in(person.email)
    assert client.get(admin.tenant.get_absolute_url()).status_code == 404
    assert client.post(link, follow=True).wsgi_request.tenant == admin.tenant


def test_claiming_an_address_in_one_tenant_gives_nothing_in_another(admin):
    claimant = FormClient()
    claimant.post(add_member("director@example.com", actor=admin).link, {"password": PASSWORD})
    with in_tenant(other := make_tenant()):
        add_member("director@example.com", role=Role.ADMIN, actor=make_member(Role.ADMIN))
    assert claimant.get(other.get_absolute_url()).status_code == 404


def test_with_a_mail_server_the_invitation_goes_to_the_person_alone(admin, mail):
    assert add_member("new@example.com", actor=admin).link is None
    [message] = mail
    assert message["To"] == "new@example.com"
    (client := FormClient()).post(link_in(message), {"password": PASSWORD})
    assert is_signed_in(client)


def test_an_invitation_that_cannot_be_mailed_adds_nobody(admin, mail, settings):
    settings.EMAIL_PORT = free_port()
    with pytest.raises(Unavailable, match="nothing was changed"):
        add_member("new@example.com", actor=admin)
    assert Member.objects.count() == 1


def test_a_password_is_reset_by_mail_and_that_ends_other_sessions(viewer, mail):
    earlier = sign_in(with_password(viewer).email)
    answers = [FormClient().post("/accounts/password/reset/", {"email": to}) for to in (viewer.email, "x@example.com")]
    assert answers[0].url == answers[1].url
    [message] = mail
    reset_through(link_in(message), "another long phrase")
    assert is_signed_in(sign_in(viewer.email, "another long phrase"))
    assert not is_signed_in(earlier)


def test_the_operator_makes_a_reset_link_that_works_once(operator, viewer):
    assert "akili member reset-password" in FormClient().get("/accounts/password/reset/").text
    link = make_reset_link(viewer.email, actor=operator)
    reset_through(link, PASSWORD)
    reset_through(link, "a second new phrase")
    assert is_signed_in(sign_in(viewer.email))
    logged = set(AuditEntry.objects.values_list("action", flat=True))
    assert {"member.reset_link_made", "member.password_changed"} <= logged


def test_an_operator_with_no_token_sets_a_password_on_the_server(operator, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: PASSWORD)
    call_command("changepassword", operator.email)
    assert is_signed_in(sign_in(operator.email))


def test_a_person_changes_their_own_password(viewer):
    new = {"oldpassword": PASSWORD, "password1": "another long phrase", "password2": "another long phrase"}
    sign_in(with_password(viewer).email).post("/accounts/password/change/", new)
    assert is_signed_in(sign_in(viewer.email, "another long phrase"))
