import re
from pathlib import PurePosixPath
from typing import Any

from django import forms
from django.utils.text import slugify
from pydantic import TypeAdapter, ValidationError

from engine.manifests.models.fields import DomainName, ProductName
from engine.scaffold.from_data import product_names
from engine.scaffold.proposal import ProductIdentity
from engine.sources.connectors import SourceTable
from products.connections.models import Connection
from products.editor import queries
from products.editor.questions import time_zones
from products.registry.models import Product
from tenants.models import Member

_MAX_TABLES = 200
_LEVELS = [
    ("internal", "Internal: everyone who is in a team"),
    ("public", "Public: everyone in the tenant"),
    ("confidential", "Confidential: teams with a grant"),
    ("restricted", "Restricted: named people only"),
]


def _clean_slug(kind: TypeAdapter[str], text: str) -> str:
    try:
        return kind.validate_python(re.sub(r"[-_]+", "-", slugify(text.replace(".", " "))) or text)
    except ValidationError as error:
        invalid = error.errors()[0]["ctx"]["error"]
        raise forms.ValidationError(f"{invalid.message} {invalid.fix}") from None


class IdentityForm(forms.Form):
    """What the wizard cannot tell from the data."""

    name = forms.CharField(help_text="Such as daily-deliveries. Capitals and spaces are put right.")
    domain = forms.CharField(initial="general", help_text="The area of the business. A new one needs no setting up.")
    owner = forms.ChoiceField(label="Owning team")
    classification = forms.ChoiceField(
        label="Who may read it", choices=_LEVELS, help_text="It is raised to the level of what the product reads."
    )
    description = forms.CharField(
        required=False, min_length=10, max_length=2000, help_text="Optional. What is one row of the product?"
    )

    def __init__(self, *args: Any, member: Member, connection: Connection | None = None, **kwargs: Any) -> None:
        """With a `connection`, only the teams that may use it are offered."""
        super().__init__(*args, **kwargs)
        teams = [team for team in queries.teams_for(member) if connection is None or connection.is_open_to(team.pk)]
        teams.sort(key=lambda team: team.pk not in member.team_ids)
        self.fields["owner"] = forms.ChoiceField(label="Owning team", choices=[(t.slug, t.slug) for t in teams])
        self.member = member

    def clean_name(self) -> str:
        return _clean_slug(TypeAdapter(ProductName), self.cleaned_data["name"] or self.suggested_name())

    def clean_domain(self) -> str:
        return _clean_slug(TypeAdapter(DomainName), self.cleaned_data["domain"])

    def suggested_name(self) -> str:
        return ""

    def clean(self) -> None:
        name, domain = self.cleaned_data.get("name"), self.cleaned_data.get("domain")
        if Product.objects.filter(name=name, domain=domain).exists():
            self.add_error("name", f"{domain} has a product called {name} already.")

    @property
    def identity(self) -> ProductIdentity:
        return ProductIdentity(**{key: self.cleaned_data[key] for key in IdentityForm.base_fields})


class FileForm(IdentityForm):
    name = forms.CharField(required=False, help_text="Optional. Without one, it is named after the file.")

    def suggested_name(self) -> str:
        return next((PurePosixPath(file.name or "").stem[:63] for file in self.files.getlist("file")), "")

    def clean(self) -> None:
        super().clean()
        if "file" not in self.files:
            self.add_error(None, "Choose a file.")


class TableForm(IdentityForm):
    name = forms.CharField(required=False, help_text="Optional. Without one, it is named after the table.")

    def __init__(self, *args: Any, connection: Connection, tables: list[str], **kwargs: Any) -> None:
        super().__init__(*args, connection=connection, **kwargs)
        self.fields["owner"].help_text = f"One that may use {connection.name}. An admin can open it to others."
        self.fields["table"] = forms.ChoiceField(choices=[(table, table) for table in tables])
        self.order_fields(["table"])

    def suggested_name(self) -> str:
        return str(self.cleaned_data.get("table", "")).rpartition(".")[2]


class TablesForm(IdentityForm):
    """What the products of several tables share. The page shows `tables` as its own checkboxes."""

    reading = forms.ChoiceField(
        label="Keep them current by",
        initial="hourly",
        widget=forms.RadioSelect,
        choices=[
            ("hourly", "Reading them every hour"),
            ("cdc", "Change capture, which creates a replication slot at the source"),
        ],
    )
    timezone = forms.ChoiceField(
        label="Time zone", required=False, choices=time_zones, help_text="Needed if a table has times with no zone."
    )

    def __init__(self, *args: Any, connection: Connection, tables: list[SourceTable], **kwargs: Any) -> None:
        super().__init__(*args, connection=connection, **kwargs)
        del self.fields["name"], self.fields["description"]
        if not (connection.is_ready_for_cdc and any(table.capturable for table in tables)):
            del self.fields["reading"]
        choices = [(table.name, table.name) for table in tables]
        self.fields["tables"] = forms.MultipleChoiceField(choices=choices, widget=forms.MultipleHiddenInput)

    def clean(self) -> None:
        names, domain = product_names(self.cleaned_data.get("tables", ())), self.cleaned_data.get("domain")
        taken = Product.objects.filter(name__in=names.values(), domain=domain).order_by("name")
        if len(names) > _MAX_TABLES:
            self.add_error("tables", f"Tick at most {_MAX_TABLES} tables at a time.")
        elif listed := ", ".join(taken.values_list("name", flat=True)):
            self.add_error("domain", f"{domain} already has {listed}. Choose another domain, or untick those tables.")

    @property
    def identity(self) -> ProductIdentity:
        return ProductIdentity("", **{key: self.cleaned_data[key] for key in ("domain", "owner", "classification")})

    @property
    def options(self) -> dict[str, object]:
        return {"timezone": zone} if (zone := self.cleaned_data["timezone"]) else {}


class ProductsForm(IdentityForm):
    def __init__(self, *args: Any, several: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.several = several
        self.fields["upstreams"] = forms.ModelMultipleChoiceField(
            queries.upstreams_for(self.member), required=False, widget=forms.MultipleHiddenInput
        )

    def clean(self) -> None:
        super().clean()
        names = [product.name for product in self.cleaned_data.get("upstreams", ())]
        if len(names) < 2 if self.several else len(names) != 1:
            self.add_error(None, "Pick two products or more." if self.several else "Pick one product.")
        elif len(set(names)) < len(names):
            self.add_error(None, "Two of these have the same name, and SQL could not tell them apart.")


class PasteForm(forms.Form):
    manifests = forms.CharField(
        widget=forms.Textarea({"rows": 14, "class": "mono", "spellcheck": "false"}),
        help_text="product.yaml, inputs.yaml, output.yaml and any others, one after another.",
    )
    logic = forms.CharField(
        label="SQL or Python",
        required=False,
        widget=forms.Textarea({"rows": 6, "class": "mono", "spellcheck": "false"}),
    )
