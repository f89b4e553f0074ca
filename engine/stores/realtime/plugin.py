from collections.abc import Callable, Mapping
from contextlib import suppress

from engine.manifests import format_duration
from engine.stores.errors import StoreError
from engine.stores.plugin import Example, FormField, ReadRequest, Route, StoreContext, StorePlugin
from engine.stores.protocol import ReadResult
from engine.stores.realtime.manifest import RealtimeConfig
from engine.stores.realtime.store import Realtime


class RealtimePlugin(StorePlugin[RealtimeConfig, Realtime]):
    route = Route("realtime", "One row from the realtime store, by its key as the template spells it.", by_key=True)
    applies_policy = True

    def build(self, context: StoreContext[RealtimeConfig]) -> Realtime:
        settings = self.settings
        return Realtime(settings.REALTIME_URL, context.target, context.config, max_bytes=settings.REALTIME_MAX_BYTES)

    def summary(self, config: RealtimeConfig, classification: str) -> str:
        return f"Redis, under {config.key_template}, for {format_duration(config.ttl)} after each publish."

    def read(self, store: Realtime, request: ReadRequest) -> ReadResult:
        return store.read(request.key)

    def example(
        self, context: StoreContext[RealtimeConfig], query: Mapping[str, str], opened: Callable[[], Realtime]
    ) -> Example:
        key, template = query.get("key"), context.config.key_template
        with suppress(StoreError):
            key = key or opened().example_key()
        return Example([FormField("key", "Key", placeholder=template, required=True)], key=key or template)
