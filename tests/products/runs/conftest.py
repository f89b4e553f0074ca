from datetime import UTC, datetime, timedelta

import pytest
import time_machine


class Clock:
    """Time that runs, and can be moved. Each move is followed by a sweep, as beat would do."""

    def __init__(self, traveller, mesh):
        self._traveller, self._mesh = traveller, mesh

    def set(self, moment):
        self._traveller.move_to(datetime.fromisoformat(moment).astimezone(UTC))

    def at(self, moment):
        self.set(moment)
        self._mesh.sweep()

    def later(self, **span):
        self._traveller.shift(timedelta(**span))
        self._mesh.sweep()


@pytest.fixture
def clock(mesh):
    """Starts on Wednesday 10 March 2027, at noon."""
    with time_machine.travel(datetime(2027, 3, 10, 12, tzinfo=UTC)) as traveller:
        yield Clock(traveller, mesh)
