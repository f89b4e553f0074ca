"""Why an action said no. Pages, the API and the command all show the same words."""

from collections.abc import Mapping, Sequence


class Refused(Exception):
    status = 400
    code = "bad_request"
    next_step: tuple[str, str] | None = None  # a label and an address, for the page to offer

    def __init__(self, message: str, *, code: str | None = None, **details: object) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.details = details


class Forbidden(Refused):
    status = 403
    code = "forbidden"


class NotFound(Refused):
    status = 404
    code = "not_found"


class Conflict(Refused):
    status = 409
    code = "conflict"


class Invalid(Refused):
    """Each of `errors` has at least `field`, `message` and `code`."""

    status = 422
    code = "validation_failed"

    def __init__(self, message: str, *, field: str = "", errors: Sequence[Mapping[str, object]] = ()) -> None:
        self.errors = list(errors) or [{"field": field, "message": message, "code": "invalid"}]
        super().__init__(message, errors=self.errors)
