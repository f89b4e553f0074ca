from collections.abc import Callable, Mapping

from engine.stores.analytics.manifest import AnalyticsConfig
from engine.stores.analytics.store import Analytics, StarRocks
from engine.stores.plugin import Example, Snippet, StoreContext, StorePlugin


class AnalyticsPlugin(StorePlugin[AnalyticsConfig, Analytics]):
    follows_classification = True

    def build(self, context: StoreContext[AnalyticsConfig]) -> Analytics:
        settings = self.settings
        server = StarRocks(settings.STARROCKS_URL, settings.STARROCKS_CATALOG, settings.STARROCKS_CATALOG_PROPERTIES)
        return Analytics(
            server if settings.STARROCKS_URL else None,
            context.target,
            context.lake_name(),
            offered=self._is_offered(context) and not context.tenant_archived,
            confidential=context.classification == "confidential",
        )

    def summary(self, config: AnalyticsConfig, classification: str) -> str:
        engines = "StarRocks and DuckDB read" if self._uses_starrocks(classification) else "DuckDB reads"
        return f"{engines} the lake, with no copy."

    def example(
        self, context: StoreContext[AnalyticsConfig], query: Mapping[str, str], opened: Callable[[], Analytics]
    ) -> Example:
        if not self._is_offered(context):
            return Example()
        store = self.build(context)
        text = f"SET ROLE {store.role};\nSELECT * FROM `{self.settings.STARROCKS_CATALOG}`.{store.table} LIMIT 10"
        return Example(snippets=[Snippet("StarRocks", "sql", text)])

    def _is_offered(self, context: StoreContext[AnalyticsConfig]) -> bool:
        """StarRocks reads the lake's files, which are not masked."""
        return self._uses_starrocks(context.classification) and not context.target.load_policy.masks

    def _uses_starrocks(self, classification: str) -> bool:
        return bool(self.settings.STARROCKS_URL) and classification != "restricted"
