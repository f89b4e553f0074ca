"""Showing a refusal where the person can mend it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime

from django.forms import BaseForm, DateTimeField, ValidationError

from tenants.errors import Conflict, Invalid, Unavailable
from tenants.web.envelope import in_utc


class MomentField(DateTimeField):
    """Python reads offsets and years that PostgreSQL, or the move to UTC, cannot take."""

    def to_python(self, value: str | date | None) -> datetime | None:
        moment = super().to_python(value)
        try:
            return moment and in_utc(moment)
        except ValueError as error:
            raise ValidationError(f"{error}.".capitalize()) from None


@contextmanager
def refusals_on(form: BaseForm) -> Iterator[None]:
    """Put what the action refuses on the form, and carry on after the block to show it again."""
    try:
        yield
    except Invalid as refusal:
        for error in refusal.errors:
            field = str(error["field"])
            form.add_error(field if field in form.fields else None, str(error["message"]))
    except (Conflict, Unavailable) as refusal:
        form.add_error(None, refusal.message)
