"""Form fields and error handling that the apps share."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime

from django.contrib import messages
from django.forms import BaseForm, DateTimeField, ValidationError
from django.http import HttpRequest

from tenants.errors import Conflict, Invalid, Unavailable
from tenants.timestamps import in_utc


class UtcDateTimeField(DateTimeField):
    """Converts to UTC, and rejects offsets and years that Python parses but PostgreSQL cannot store."""

    def to_python(self, value: str | date | None) -> datetime | None:
        moment = super().to_python(value)
        try:
            return moment and in_utc(moment)
        except ValueError as error:
            raise ValidationError(f"{error}.".capitalize()) from None


@contextmanager
def refusals_as_form_errors(form: BaseForm) -> Iterator[None]:
    """Add an action's refusal to the form's errors and suppress it, so that the view can render the form again."""
    try:
        yield
    except Invalid as refusal:
        for error in refusal.errors:
            field = str(error["field"])
            form.add_error(field if field in form.fields else None, str(error["message"]))
    except (Conflict, Unavailable) as refusal:
        form.add_error(None, refusal.message)


@contextmanager
def refusals_as_messages(request: HttpRequest) -> Iterator[None]:
    """For a dialog or a button, which has no form to render again. The view goes on to redirect to its page."""
    try:
        yield
    except (Invalid, Conflict) as refusal:
        messages.error(request, f"Nothing was changed. {refusal.message}")
