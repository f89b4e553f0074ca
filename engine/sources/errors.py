"""The two ways in which a source fails. A run waits out the first, and not the second."""


class SourceError(Exception):
    """The message may quote the source's values. `summary` never does, so it may go into an alert."""

    summary = "The source could not be read."

    def __init__(self, message: str, *, fix: str = "", summary: str = "") -> None:
        # A server may answer with any bytes, and the portal's database cannot keep them all.
        self.message, self.fix = (
            text.replace("\0", "").encode(errors="backslashreplace").decode() for text in (message, fix)
        )
        super().__init__(self.message)
        self.summary = summary or self.summary

    def __str__(self) -> str:
        return f"{self.message} {self.fix}".strip()


class InputUnavailable(SourceError):
    """The source cannot be read now, and a later try may work."""


class InputRejected(SourceError):
    """What the source holds cannot be accepted, and trying again would change nothing."""

    summary = "What the source sent was rejected."


class FileProblem(InputRejected):
    summary = "The file was rejected."

    def __init__(self, message: str, *, line: int | None = None, fix: str = "") -> None:
        super().__init__(message, fix=fix)
        self.line = line

    def __str__(self) -> str:
        return f"Line {self.line}: {super().__str__()}" if self.line else super().__str__()


def shown(value: str) -> str:
    """A value as a message quotes it."""
    return repr(value if len(value) <= 60 else f"{value[:57]}...")
