"""Cron timetables. A time that a clock change leaves out fires just after the gap, and a repeated one fires once."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from cronsim import CronSim

from engine.days import day_end

_SECOND = timedelta(seconds=1)


@dataclass(frozen=True)
class Cron:
    expression: str
    zone: ZoneInfo

    def after(self, moment: datetime) -> Iterator[datetime]:
        # In the repeated hour, cronsim may offer the first 02:30 although it has passed.
        ticks = (tick.astimezone(UTC) for tick in CronSim(self.expression, moment.astimezone(self.zone)))
        return (tick for tick in ticks if tick > moment)

    def next(self, moment: datetime) -> datetime:
        return next(self.after(moment))

    def last(self, moment: datetime) -> datetime:
        """The latest tick that is not after a moment."""
        earlier = CronSim(self.expression, (moment + _SECOND).astimezone(self.zone), reverse=True)
        tick = next(tick for tick in (each.astimezone(UTC) for each in earlier) if tick <= moment)
        while (following := self.next(tick)) <= moment:
            tick = following
        return tick

    def days_due(self, first_tick: datetime, *, now: datetime) -> list[date]:
        """Each day that has had a tick, from `first_tick` until now."""
        days, tick = [], first_tick
        while tick <= now:
            days.append(tick.astimezone(self.zone).date())
            tick = self.next(day_end(days[-1], self.zone) - _SECOND)
        return days

    def freshness_limit(self, published_at: datetime) -> timedelta:
        """The two intervals that follow the last tick before a publish, so that a weekend is no breach."""
        tick = self.last(published_at)
        _, second = islice(self.after(tick), 2)
        return second - tick
