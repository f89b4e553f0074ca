class StoreError(Exception):
    """A store cannot take the rows. The message goes into alerts, so it shows no value and names no column."""


class StoreDown(StoreError):
    """The store's server does not answer, which may pass."""


class NotLoaded(StoreError):
    """The store answers, but holds nothing for the table in the shape that was asked for."""


class PolicyRefused(Exception):
    """The store cannot answer this read under the reader's masks or row filter."""


class InvalidRead(Exception):
    """A reader asked for something that makes no sense, such as a column that does not exist."""

    def __init__(self, message: str, *, field: str) -> None:
        super().__init__(message)
        self.field = field
