from django.db import models


class Classification(models.TextChoices):
    """How sensitive data is, lowest first."""

    PUBLIC = "public"
    INTERNAL = "internal"
    CONFIDENTIAL = "confidential"
    RESTRICTED = "restricted"

    @property
    def rank(self) -> int:
        return list(Classification).index(self)


# The levels at which only a grant opens the rows, and each read is logged.
SENSITIVE = (Classification.CONFIDENTIAL, Classification.RESTRICTED)


def rank(level: str) -> int:
    return Classification(level).rank
