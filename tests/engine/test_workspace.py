import os
from datetime import UTC, datetime, timedelta

from engine.workspace import remove_abandoned, workspace


def test_only_a_workspace_that_nothing_has_touched_for_long_is_removed(tmp_path):
    abandoned, other = tmp_path / "workspace-killed", tmp_path / "someone-elses"
    with workspace(tmp_path) as busy:
        (busy.folder / "growing.parquet").touch()
        for folder in (abandoned, other, busy.folder):
            folder.mkdir(exist_ok=True)
            os.utime(folder, (0, 0))

        remove_abandoned(tmp_path, untouched_since=datetime.now(UTC) - timedelta(days=1))

        assert set(tmp_path.iterdir()) == {other, busy.folder}
