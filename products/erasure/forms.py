from django import forms

from products.erasure.actions import MAX_KEY_LENGTH, MAX_REASON_LENGTH, Key


class ErasureForm(forms.Form):
    column = forms.CharField(help_text="The column that identifies the person, such as customer_id.")
    key = forms.CharField(
        label="Value",
        max_length=MAX_KEY_LENGTH,
        widget=forms.TextInput({"autocomplete": "off"}),
        help_text="It is kept only as a keyed hash.",
    )
    reason = forms.CharField(
        max_length=MAX_REASON_LENGTH,
        help_text="It stays in the audit log, so give a ticket's number and not the person's name.",
    )
    inputs = forms.RegexField(
        r"^[^:,]+:[^,]+(,[^:,]+:[^,]+)*$",
        label="Columns in inputs",
        required=False,
        help_text="Only where the key cannot be followed into an input. As INPUT:COLUMN, with commas between.",
        error_messages={"invalid": "Write each as INPUT:COLUMN."},
    )

    def offer_columns(self, names: list[str]) -> None:
        self.fields["column"].widget = forms.Select(choices=[(name, name) for name in names])

    def parsed_key(self) -> Key:
        pairs = (each.partition(":") for each in self.cleaned_data["inputs"].split(",") if each)
        inputs = {input_id.strip(): column.strip() for input_id, _, column in pairs}
        return Key(self.cleaned_data["column"], self.cleaned_data["key"], inputs)
