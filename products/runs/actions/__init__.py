from products.runs.actions.cleanup import erase_samples
from products.runs.actions.deploying import sync_runs_after_deploy
from products.runs.actions.releasing import release, release_held
from products.runs.actions.starting import (
    UploadResult,
    request_run,
    restore,
    run_again,
    start_backfill,
    submit_upload,
    upload,
    upload_target,
    uploads_since,
)
from products.runs.actions.stopping import acknowledge, cancel_backfill, cancel_run, replay
from products.runs.actions.together import request_runs, run_where_possible

__all__ = [
    "UploadResult",
    "acknowledge",
    "cancel_backfill",
    "cancel_run",
    "erase_samples",
    "release",
    "release_held",
    "replay",
    "request_run",
    "request_runs",
    "restore",
    "run_again",
    "run_where_possible",
    "start_backfill",
    "submit_upload",
    "sync_runs_after_deploy",
    "upload",
    "upload_target",
    "uploads_since",
]
