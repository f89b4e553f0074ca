from django.contrib import messages
from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from tenants import actions
from tenants.forms import MemberForm, NewMemberForm, NewTeamForm, TeamForm
from tenants.models import Team
from tenants.queries import current_members, find_member, find_team, tokens_of
from tenants.roles import require_admin, require_auditor
from tenants.web.envelope import paginate_request
from tenants.web.forms import refusals_as_form_errors
from tenants.web.read_only import allowed_while_suspended, reads_only
from tenants.web.request import MemberRequest
from tenants.web.resubmission import reject_resubmission


@require_safe
def members(request: MemberRequest) -> HttpResponse:
    require_auditor(request.member)
    found = current_members().filter(user__email__icontains=request.GET.get("q", "").strip())
    return render(request, "tenants/members.html", {"page": paginate_request(request, found.prefetch_related("teams"))})


def add_member(request: MemberRequest) -> HttpResponse:
    require_admin(request.member)
    form = NewMemberForm(request.POST or None)
    if form.is_valid():
        with refusals_as_form_errors(form), reject_resubmission(request):
            return _show_added(request, actions.add_member(**form.cleaned_data, actor=request.member))
    return render(request, "tenants/add_member.html", {"form": form})


def member(request: MemberRequest, email: str) -> HttpResponse:
    require_auditor(request.member)
    shown = find_member(email)
    form = MemberForm(request.POST or None, initial={"role": shown.role, "teams": shown.teams.all()})
    if form.is_valid():
        with refusals_as_form_errors(form):
            actions.change_member(shown, **form.cleaned_data, actor=request.member)
            messages.success(request, f"Saved {shown}.")
            return redirect("tenants:members")
    tokens = paginate_request(request, tokens_of(shown, actor=request.member))
    return render(request, "tenants/member.html", {"member": shown, "form": form, "tokens": tokens})


@require_POST
@allowed_while_suspended
def remove_member(request: MemberRequest, email: str) -> HttpResponse:
    actions.remove_member(find_member(email), actor=request.member)
    messages.success(request, f"Removed {email}.")
    return redirect("tenants:members")


@require_POST
def invite_again(request: MemberRequest, email: str) -> HttpResponse:
    with reject_resubmission(request):
        return _show_added(request, actions.invite_again(find_member(email), actor=request.member))


@require_POST
@reads_only
def reset_link(request: MemberRequest, email: str) -> HttpResponse:
    with reject_resubmission(request):
        link = actions.make_reset_link(email, actor=request.member)
    return render(request, "tenants/link.html", {"email": email, "link": link, "purpose": "reset"})


@require_safe
def teams(request: MemberRequest) -> HttpResponse:
    everyone = Team.objects.prefetch_related(Prefetch("members", current_members()))
    return render(request, "tenants/teams.html", {"page": paginate_request(request, everyone)})


def add_team(request: MemberRequest) -> HttpResponse:
    require_admin(request.member)
    form = NewTeamForm(request.POST or None)
    if form.is_valid():
        with refusals_as_form_errors(form):
            team = actions.create_team(**form.cleaned_data, actor=request.member)
            messages.success(request, f"Made {team}. Put people in it from the Members page.")
            return redirect("tenants:teams")
    return render(request, "tenants/team.html", {"form": form})


def change_team(request: MemberRequest, slug: str) -> HttpResponse:
    require_admin(request.member)
    team = find_team(slug)
    form = TeamForm(request.POST or None, initial={name: getattr(team, name) for name in TeamForm.base_fields})
    if form.is_valid():
        with refusals_as_form_errors(form):
            actions.change_team(team, **form.cleaned_data, actor=request.member)
            messages.success(request, f"Saved {team}.")
            return redirect("tenants:teams")
    return render(request, "tenants/team.html", {"form": form, "team": team})


@require_POST
def delete_team(request: MemberRequest, slug: str) -> HttpResponse:
    actions.delete_team(find_team(slug), actor=request.member)
    messages.success(request, f"Deleted {slug}.")
    return redirect("tenants:teams")


def _show_added(request: MemberRequest, added: actions.AddedMember) -> HttpResponse:
    email = added.member.email
    if added.link:
        # Shown in this answer only: a redirect would have to keep the secret in the session.
        return render(request, "tenants/link.html", {"email": email, "link": added.link, "purpose": "invitation"})
    messages.success(request, f"Added {email}." if added.member.service else f"Mailed an invitation to {email}.")
    return redirect("tenants:member", email)
