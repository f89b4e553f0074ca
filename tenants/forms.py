from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.contrib.postgres.forms import SimpleArrayField

from tenants.models import Role, Team
from tenants.web.forms import UtcDateTimeField

ROLES = [
    (Role.VIEWER, "Viewer: finds and reads products"),
    (Role.DEVELOPER, "Developer: also deploys and runs their teams' products"),
    (Role.ADMIN, "Admin: also manages people, connections and channels"),
    (Role.AUDITOR, "Auditor: reads the audit log, access history and people, and changes nothing"),
]


class FirstPasswordForm(forms.Form):
    password = forms.CharField(
        label="Choose a password",
        help_text="At least 12 characters.",
        strip=False,
        validators=[validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password", "autofocus": True}),
    )


class MemberForm(forms.Form):
    role = forms.ChoiceField(choices=ROLES, initial=Role.VIEWER, widget=forms.RadioSelect)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["teams"] = forms.ModelMultipleChoiceField(
            Team.objects.all(),
            to_field_name="slug",
            required=False,
            widget=forms.CheckboxSelectMultiple,
            help_text="A member of no team can read public products only.",
        )


class NewMemberForm(MemberForm):
    email = forms.EmailField(widget=forms.EmailInput({"autofocus": True}))
    service = forms.BooleanField(
        label="This is a service, not a person",
        required=False,
        help_text="A service cannot sign in and gets no invitation. You make its tokens.",
    )

    field_order = ["email", "service"]


class TeamForm(forms.Form):
    description = forms.CharField(required=False)
    oidc_groups = SimpleArrayField(
        forms.CharField(),
        label="Single sign-on groups",
        required=False,
        help_text="Separated by commas. With any, each single sign-on decides whether that person is in the team.",
    )
    requires_approval = forms.BooleanField(
        label="Deploys need a second person's approval",
        required=False,
        help_text="Another developer in the team, or an admin, must approve each deploy and rollback of its products.",
    )


class NewTeamForm(TeamForm):
    slug = forms.CharField(label="Name", help_text="Lowercase, with hyphens. Manifests use it as their owner.")

    field_order = ["slug"]


def _lifetimes() -> list[tuple[int, str]]:
    longest = settings.LONGEST_TOKEN_LIFE.days
    return [(days, f"In {days} days") for days in sorted({min(days, longest) for days in (7, 30, 90, 365)})]


class TokenForm(forms.Form):
    name = forms.CharField(help_text="What it is for, such as “laptop” or “nightly export”.")
    life = forms.TypedChoiceField(label="Expires", choices=_lifetimes, initial=90, coerce=lambda d: timedelta(int(d)))
    read_only = forms.BooleanField(
        label="Read-only", required=False, help_text="For a BI tool, a notebook or an agent."
    )


class TenantForm(forms.Form):
    display_name = forms.CharField(label="Name")
    slug = forms.CharField(label="Short name", help_text="Lowercase, with hyphens. It cannot be changed.")


class AuditFilterForm(forms.Form):
    action = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "product.read, grant"}))
    actor = forms.CharField(label="Who", required=False)
    subject = forms.CharField(label="What", required=False)
    since = UtcDateTimeField(label="From (UTC)", required=False, widget=forms.DateInput({"type": "date"}))
    until = UtcDateTimeField(label="Before", required=False, widget=forms.DateInput({"type": "date"}))
