"""Runs: leases, staging, Python logic, and how long what they leave behind is kept."""

from datetime import timedelta

from portal.settings.environment import HOME, env

# Seconds without a heartbeat after which another worker takes a run over.
RUN_LEASE = timedelta(seconds=env.float("RUN_LEASE_SECONDS", default=30))
# Days for which runs keep their logs and their samples of failing rows.
RUN_DETAIL_KEPT = timedelta(days=env.int("RUN_DETAIL_DAYS", default=30))
# Days for which the rows that a failed check held back can be released, and its failing rows downloaded.
HELD_ROWS_KEPT = timedelta(days=env.int("HELD_ROWS_DAYS", default=7))
# Hours for which a preview can be opened and queried.
PREVIEW_KEPT = timedelta(hours=env.int("PREVIEW_HOURS", default=24))
# The most days that one backfill may cover.
BACKFILL_MAX_DAYS: int = env.int("BACKFILL_MAX_DAYS", default=3660)
# Lets Python logic and checks run on a system that has no sandbox.
ALLOW_UNSANDBOXED_PYTHON: bool = env.bool("ALLOW_UNSANDBOXED_PYTHON", default=False)
# What a sandboxed process may keep on disk, besides twenty times the size of its inputs.
SANDBOX_DISK: int = env.int("SANDBOX_DISK_MIB", default=2048) * 2**20

RUN_STAGING = HOME / "staging"
PYTHON_ENVIRONMENTS = HOME / "environments"
