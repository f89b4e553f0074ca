from collections.abc import Callable, Mapping

from pydantic import BaseModel, Field

from engine.stores.errors import InvalidRead
from engine.stores.plugin import Example, FormField, ReadRequest, Route, StoreContext, StorePlugin
from engine.stores.protocol import ReadResult
from engine.stores.timeseries.aggregates import BUCKET
from engine.stores.timeseries.manifest import TimeseriesConfig
from engine.stores.timeseries.store import Timeseries


class TimeseriesOptions(BaseModel):
    start: str | None = Field(default=None, alias="from", description="A date or a time, included.")
    end: str | None = Field(default=None, alias="to", description="A date or a time, included.")
    aggregate: str | None = None


class TimeseriesPlugin(StorePlugin[TimeseriesConfig, Timeseries]):
    route = Route(
        "timeseries", "Rows, or an aggregate's buckets, from the timeseries store, oldest first.", TimeseriesOptions
    )
    applies_policy = True

    def build(self, context: StoreContext[TimeseriesConfig]) -> Timeseries:
        return Timeseries(self.settings.TIMESERIES_URL, context.target, context.config)

    def summary(self, config: TimeseriesConfig, classification: str) -> str:
        names = ", ".join(each.name for each in config.continuous_aggregates)
        summed = f", summed up as {names}" if names else ""
        return f"PostgreSQL or TimescaleDB, by {config.time_column} in chunks of {config.chunk_interval}{summed}."

    def read(self, store: Timeseries, request: ReadRequest) -> ReadResult:
        options: TimeseriesOptions = request.options
        start = request.parse_time(options.start, field="from") if options.start else None
        end = request.parse_time(options.end, field="to", end_of_day=True) if options.end else None
        if start and end and start > end:
            raise InvalidRead("`from` is later than `to`.", field="from")
        request.require_iso_times([BUCKET])
        aggregate = options.aggregate or None
        return store.read(
            request.filters, start=start, end=end, aggregate=aggregate, offset=request.offset, limit=request.limit
        )

    def example(
        self, context: StoreContext[TimeseriesConfig], query: Mapping[str, str], opened: Callable[[], Timeseries]
    ) -> Example:
        form = [FormField("from", "From", "date"), FormField("to", "To", "date")]
        if aggregates := [(each.name, each.name) for each in context.config.continuous_aggregates]:
            form.append(FormField("aggregate", "Aggregate", "select", [("", "None"), *aggregates]))
        return Example(form, {name: query.get(name, "") for name in ("from", "to", "aggregate")})
