from collections.abc import Iterable, Mapping
from itertools import zip_longest

from django import forms
from django.http import QueryDict

from engine.manifests import Output
from engine.stores.plugin import FormField
from products.serving.reading.conditions import MAX_CONDITIONS, OPERATORS, WITHOUT_VALUE, Condition

FILTER_PARTS = ("column", "operator", "value")


def filter_lines(query: QueryDict) -> list[Condition]:
    """Each line of the Rows tab's filters, including those that are not filled in yet."""
    lines = zip_longest(*map(query.getlist, FILTER_PARTS), fillvalue="")
    return [
        Condition(column, operator or "is", value.replace("\0", ""), has_shorthand=True)
        for column, operator, value in lines
    ]


def conditions_in(query: QueryDict) -> list[Condition]:
    return [line for line in filter_lines(query) if line.column and (line.value or line.operator in WITHOUT_VALUE)]


class RowsForm(forms.Form):
    operators = OPERATORS.items()

    def __init__(self, query: QueryDict, output: Output, *, offers_view_as: bool) -> None:
        super().__init__(initial=query.dict())
        self.lines = filter_lines(query)[:MAX_CONDITIONS] or [Condition(output.names[0], "is", "")]
        # An earlier snapshot may have a column that is gone now.
        self.columns = list(dict.fromkeys([*output.names, *(line.column for line in self.lines if line.column)]))
        orders = [
            (f"{sign}{name}", f"{name}{words}")
            for name in output.names
            for sign, words in (("", ""), ("-", ", descending"))
        ]
        self.fields.update(
            sort=forms.ChoiceField(label="Sort by", choices=[("", "Key"), *orders], required=False),
            as_of=forms.CharField(
                label="As of", required=False, widget=forms.TextInput({"placeholder": "Date, time or snapshot"})
            ),
        )
        if offers_view_as:
            widget = forms.TextInput({"placeholder": "Email address or team"})
            self.fields["view_as"] = forms.CharField(label="View as", required=False, widget=widget)


class StoreForm(forms.Form):
    def __init__(self, query: Mapping[str, object], fields: Iterable[FormField]) -> None:
        super().__init__(initial=dict(query.items()))
        self.fields.update({field.name: _django_field(field) for field in fields})


def _django_field(field: FormField) -> forms.Field:
    if field.widget == "select":
        return forms.ChoiceField(label=field.label, required=field.required, choices=field.choices)
    if field.widget == "checkbox":
        return forms.BooleanField(label=field.label, required=field.required)
    widget = forms.TextInput({"type": field.widget, "placeholder": field.placeholder or False})
    return forms.CharField(label=field.label, required=field.required, widget=widget)
