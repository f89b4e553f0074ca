from datetime import UTC, date, datetime, time
from typing import Any

from django import forms

from products.access.models import Reader
from products.access.queries import can_see_schema, find_reader
from products.registry.models import Product
from tenants.classification import Classification
from tenants.errors import Invalid
from tenants.models import Member
from tenants.web.forms import UtcDateTimeField


class ColumnNames(forms.CharField):
    """Ticked, or typed with commas between them."""

    def clean(self, value: Any) -> list[str]:
        text = super().clean(",".join(value) if isinstance(value, list) else value)
        return list(text.replace(",", " ").split())


class ScopeForm(forms.Form):
    def __init__(self, *args: Any, product: Product, member: Member) -> None:
        super().__init__(*args)
        if not can_see_schema(member, product):
            help_text = "The names of masked columns that are needed as they are, with commas between them."
            self.fields["unmask"] = ColumnNames(label="Columns to unmask", required=False, help_text=help_text)
        elif masks := product.masks:
            boxes = forms.CheckboxSelectMultiple(choices=[(name, name) for name in masks])
            self.fields["unmask"] = ColumnNames(label="Columns to unmask", required=False, widget=boxes)
        self.fields["row_filter"] = forms.CharField(
            label="Row filter",
            required=False,
            help_text="A SQL condition, such as store_id = 1. Leave it empty for every row.",
            widget=forms.TextInput({"class": "mono", "spellcheck": "false"}),
        )


class RequestForm(ScopeForm):
    reason = forms.CharField(
        label="What do you need it for?",
        help_text="Those who decide see this, and so does anyone who looks at the grant later.",
        widget=forms.Textarea({"rows": 4, "autofocus": True}),
    )

    def __init__(self, *args: Any, product: Product, member: Member) -> None:
        super().__init__(*args, product=product, member=member)
        if product.classification != Classification.RESTRICTED and (teams := member.teams.all()):
            self.fields["team"] = forms.ModelChoiceField(
                teams,
                label="Who is it for?",
                to_field_name="slug",
                required=False,
                empty_label="Only me",
                help_text="A team needs its own grant to build a product on this one.",
            )
            self.order_fields(["reason", "team"])


class HistoryForm(forms.Form):
    at = UtcDateTimeField(
        label="At (UTC; empty for now)",
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}),
    )
    since = UtcDateTimeField(
        label="Or at any time since",
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}),
    )


class ExpiryForm(forms.Form):
    expires_at = forms.DateField(
        label="Last day (UTC)",
        required=False,
        help_text="Leave it empty for no expiry.",
        widget=forms.DateInput({"type": "date"}),
    )

    def clean_expires_at(self) -> datetime | None:
        day: date | None = self.cleaned_data["expires_at"]
        return datetime.combine(day, time(23, 59, 59), UTC) if day else None


class GrantForm(ScopeForm, ExpiryForm):
    reader = forms.CharField(label="Team or email address", widget=forms.TextInput({"list": "teams"}))
    reason = forms.CharField(required=False)

    field_order = ["reader", "reason"]

    def clean_reader(self) -> Reader:
        try:
            return find_reader(self.cleaned_data["reader"], field="reader")
        except Invalid as missing:
            raise forms.ValidationError(missing.message) from None
