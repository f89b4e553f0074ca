"""A form for each type of connection, made from the fields of its connector."""

from contextlib import suppress
from typing import Any, Literal, get_args, get_origin

from django import forms
from pydantic import SecretStr
from pydantic.fields import FieldInfo

from engine.sources.connectors import Connector
from engine.sources.identity import digest
from products.connections.models import Connection
from tenants.classification import Classification
from tenants.models import Team

_PREFIX = "config."  # matches the field names in the actions' errors


class ConnectionForm(forms.Form):
    def __init__(self, data: Any, *, kind: type[Connector], connection: Connection | None = None) -> None:
        initial: dict[str, object] = {"classification": Classification.INTERNAL}
        if connection:
            initial = {_PREFIX + name: value for name, value in connection.config.items()}
            initial |= {"classification": connection.classification, "teams": connection.teams.all()}
            initial["all_teams"] = "all" if connection.all_teams else "chosen"
            initial["revision"] = digest({**initial, "teams": sorted(team.pk for team in connection.teams.all())})
        super().__init__(data, initial=initial)
        self._secrets = kind.secret_fields()
        self._advanced = [_PREFIX + name for name in kind.advanced_fields]
        if connection is None:
            self.fields["name"] = forms.CharField(max_length=63, help_text="What an input names in connector_ref.")
        else:
            self.fields["revision"] = forms.CharField(required=False, widget=forms.HiddenInput)
        for name, field in kind.model_fields.items():
            self.fields[_PREFIX + name] = _form_field(field, has_secrets=bool(connection and connection.sealed_secrets))
        for name, (chooser, choices) in _conditional_fields(kind).items():
            shown = {"data-shown-by": _PREFIX + chooser, "data-shown-for": " ".join(choices)}
            self.fields[_PREFIX + name].widget.attrs |= shown
        self.fields["classification"] = forms.ChoiceField(
            choices=Classification, help_text="No product that reads the connection can be below this level."
        )
        self.fields["all_teams"] = forms.TypedChoiceField(
            choices=[("chosen", "Only the teams that I choose"), ("all", "All teams, including future ones")],
            coerce=lambda choice: choice == "all",
            widget=forms.RadioSelect,
            label="Who may use it",
            help_text="A team's developers can browse all that the connection reads, and publish it as a product.",
        )
        self.fields["teams"] = forms.ModelMultipleChoiceField(
            Team.objects.order_by("slug"),
            required=False,
            widget=forms.CheckboxSelectMultiple,
            help_text="With none ticked, no team may use it yet.",
        )

    def clean(self) -> None:
        """An older page would put back what has since been changed, such as a team that was taken off."""
        if (seen := self.cleaned_data.get("revision")) and seen != self.initial["revision"]:
            message = "Not saved: the connection has changed since you opened this page. Cancel, and edit it again."
            self.add_error(None, message)

    @property
    def sections(self) -> dict[str, list[forms.BoundField]]:
        sections: dict[str, list[forms.BoundField]] = {"basic": [], "advanced": [], "access": []}
        for field in self:
            is_basic = field.name == "name" or field.name.startswith(_PREFIX)
            sections["advanced" if field.name in self._advanced else "basic" if is_basic else "access"].append(field)
        return sections

    @property
    def access(self) -> dict[str, Any]:
        """The classification and teams. Ticked teams are ignored when all teams are chosen, as the page hides them."""
        all_teams = self.cleaned_data["all_teams"]
        teams = [] if all_teams else self.cleaned_data["teams"]
        return {"classification": self.cleaned_data["classification"], "all_teams": all_teams, "teams": teams}

    @property
    def config(self) -> dict[str, object]:
        """A secret left empty is not given, and any other field left empty takes its default."""
        given = {n.removeprefix(_PREFIX): v for n, v in self.cleaned_data.items() if n.startswith(_PREFIX)}
        return {n: None if v == "" else v for n, v in given.items() if v or n not in self._secrets}

    def ask_again_for_secrets(self) -> None:
        """A form that is shown again never holds the secrets that were typed into it."""
        for name in (_PREFIX + each for each in self._secrets):
            if self.data.get(name) and name not in self.errors:
                self.add_error(name, "Enter this again. A secret is never sent back to the browser.")
                self.fields[name].required = True
                self.fields[name].widget.attrs["placeholder"] = ""


def _conditional_fields(kind: type[Connector]) -> dict[str, tuple[str, list[str]]]:
    """Each field that only some choices of another one use, with that field and those choices."""
    found = {}
    for chooser, field in kind.model_fields.items():
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        with suppress(AttributeError):  # a plug-in's `unused` may look at fields that have no default
            unused = {each: kind.model_construct(**{chooser: each}).unused for each in choices}
            for name in set().union(*unused.values()):
                if using := [str(each) for each in choices if name not in unused[each]]:
                    found[name] = chooser, using
    return found


def _form_field(field: FieldInfo, *, has_secrets: bool) -> forms.Field:
    described: dict[str, Any] = {
        "label": field.title,
        "help_text": field.description or "",
        "required": field.is_required(),
    }
    if field.annotation is SecretStr:
        described["required"] &= not has_secrets
        attributes = {"autocomplete": "new-password", "placeholder": "Unchanged" if has_secrets else ""}
        return forms.CharField(**described, strip=False, widget=forms.PasswordInput(attributes))
    described["initial"] = None if field.is_required() else field.default
    if get_origin(field.annotation) is Literal:
        return forms.ChoiceField(**described, choices=[(choice, choice) for choice in get_args(field.annotation)])
    kinds = {field.annotation, *get_args(field.annotation)}
    by_type: dict[type, type[forms.Field]] = {
        bool: forms.BooleanField,
        int: forms.IntegerField,
        float: forms.FloatField,
    }
    return next((made for kind, made in by_type.items() if kind in kinds), forms.CharField)(**described)
