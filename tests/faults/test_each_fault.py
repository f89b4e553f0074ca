"""Each kind of fault, at the moments at which it is most likely to do harm."""

import pytest

from tests.faults import blows, disk, traps
from tests.faults.trials import suffer

pytestmark = pytest.mark.slow

CASES = [
    *((blows.KILL_PROCESS, moment) for moment in traps.ANYWHERE),
    *((blows.KILL_WORKER, moment) for moment in (traps.TRANSFORMING, traps.COMMITTED, traps.DEPLOY_ENDING, traps.SENT)),
    *((blows.FREEZE, moment) for moment in (traps.CLAIMED, traps.PUBLISHING, traps.COMMITTED)),
    *((blows.EMPTY_REDIS, moment) for moment in (traps.CLAIMED, traps.REALTIME_LOADED, traps.UPLOADED, traps.ALERTING)),
    *((blows.RESTART_POSTGRES, moment) for moment in (*traps.RUN, traps.DEPLOY_ENDING, traps.SENT, traps.UPLOADED)),
    *((blow, traps.COMMITTED) for blow in (blows.KILL_POSTGRES, blows.KILL_UP, blows.KILL_EVERYTHING)),
    *((blow, moment) for blow in (*blows.OUTAGES, *blows.RACES) for moment in blow.moments),
]


@pytest.mark.parametrize(("blow", "moment"), CASES, ids=lambda each: each.name)
def test_the_portal_recovers_and_loses_nothing(rig, reader, blow, moment):
    if blow is blows.FILL_DISK and not rig.disk.small:
        pytest.skip(disk.NEEDED)
    outcome = suffer(rig, reader, blow, moment)
    assert outcome.violations == [], outcome.story
