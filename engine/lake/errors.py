class CommitConflict(Exception):
    """The table changed while a write was being prepared. Nothing was committed, and a retry may pass."""


class SnapshotGone(Exception):
    """The table holds no such snapshot: it has expired, or never existed."""


class SchemaMismatch(Exception):
    """A column cannot be stored without changing its values. The message names it and shows no value."""
