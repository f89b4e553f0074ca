"""Showing an action's refusal where the person can mend it."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.forms import BaseForm

from tenants.errors import Conflict, Invalid, Unavailable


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
