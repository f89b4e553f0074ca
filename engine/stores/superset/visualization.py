"""A product in Superset: a table for it to query, a dataset, a dashboard, and a role for the product's readers."""

import hashlib
import json
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from psycopg.sql import quote

from engine.duck import identifier
from engine.stores import postgres
from engine.stores.errors import StoreError
from engine.stores.lookup.manifest import LookupConfig
from engine.stores.lookup.store import TENANT_COLUMN, Lookup
from engine.stores.protocol import PublishedSnapshot, SnapshotFeed, StoreTarget
from engine.stores.superset.client import Superset, SupersetSession, session
from engine.stores.superset.templates import TEMPLATES, Chart, positions

_ROLES = "security/roles"


class Visualization:
    def __init__(
        self,
        server: Superset,
        target: StoreTarget,
        *,
        database_url: str,
        database_host: str,
        database_password: str,
        readers: Callable[[], Collection[str]],
    ) -> None:
        """Superset signs in to PostgreSQL as a role that sees only this tenant's tables. `readers` gives emails."""
        # Table ids repeat between portals that share a Superset, which can refuse a name that any schema has used.
        target = replace(target, every_day=True, suffix=f"_{target.tenant_id.hex[:8]}")
        self._server, self._target, self._readers, self._password = server, target, readers, database_password
        self._name = f"akili_{target.sql_name}"  # of its role, row filter and dashboard
        role = f"akili_superset_{target.tenant_id.hex}"
        self._table = Lookup(database_url, target, LookupConfig(), area="superset", role=role)
        url = urlsplit(database_url)
        address = f"{role}:{database_password}@{database_host or url.netloc.rpartition('@')[2]}"
        self._database_uri = url._replace(scheme="postgresql+psycopg2", netloc=address).geturl()

    @property
    def link(self) -> str:
        return f"{self._server.url}/superset/dashboard/{self._name}/"

    def project(self, feed: SnapshotFeed) -> None:
        masks = self._target.load_policy.masks
        if any(masks.get(name, "hash") != "hash" for name in self._target.output.key):
            self.drop()
            raise StoreError("Superset gets masked rows, which need a key. Give key columns no mask but hash.")
        if masks:  # first, so that no failure below leaves a newly masked column open
            self._table.drop_if_outdated()
        with session(self._server) as api:
            # Update the role first, so that revoked readers lose access even if the load fails.
            if role := api.find(_ROLES, "name", self._name):
                self._sync_role_members(api, role["id"])
        self._table.project(feed)  # which can outlast a session
        with session(self._server) as api:
            if (feed.rebuild and not feed.erased) or not (role and self._is_set_up(api)):
                self._set_up(api)

    def is_up_to_date(self, published: PublishedSnapshot) -> bool:
        with session(self._server) as api:
            alike = api.each(f"{_ROLES}/search", ("name", "eq", self._name))  # it matches any part of a name
            role = next((each for each in alike if each["name"] == self._name), None)
            admitted = role is not None and set(role["user_ids"]) == self._user_ids(api)
            return admitted and self._is_set_up(api) and self._table.is_up_to_date(published)

    def drop(self) -> None:
        self._table.drop()  # first, since it shuts every reader out even if Superset's API is down
        if not self._server.url:
            return
        with session(self._server) as api:
            api.delete("dashboard", "slug", self._name)
            api.delete("rowlevelsecurity", "name", self._name)
            if dataset := self._dataset(api):
                for chart in list(api.each("chart", ("datasource_id", "eq", dataset["id"]))):
                    api.call("DELETE", f"chart/{chart['id']}")
                api.call("DELETE", f"dataset/{dataset['id']}")
            api.delete(_ROLES, "name", self._name)

    @property
    def _setup_fingerprint(self) -> str:
        """Stored in the dataset when set-up completes. While it matches, users' edits are not overwritten."""
        definition = self._target.definition
        made_from = (definition.output, definition.serving.visualization, definition.product.metadata.description)
        return json.dumps({"akili": hashlib.sha256(repr((made_from, self._database_uri)).encode()).hexdigest()[:16]})

    def _dataset(self, api: SupersetSession) -> Any:
        where = ("table_name", "eq", self._target.sql_name), ("schema", "eq", self._table.relation.schema)
        return next(api.each("dataset", *where), None)

    def _is_set_up(self, api: SupersetSession) -> bool:
        dataset = self._dataset(api)
        return dataset is not None and dataset["extra"] == self._setup_fingerprint

    def _set_up(self, api: SupersetSession) -> None:
        target, relation = self._target, self._table.relation
        with relation.writing() as connection, connection.transaction():
            role = identifier(relation.role)
            connection.execute(
                f"SELECT pg_advisory_xact_lock(hashtext({quote(role)}));"
                f"ALTER ROLE {role} LOGIN PASSWORD {quote(self._password)};"
                f"ALTER ROLE {role} SET {postgres.TENANT_SETTING} = '{target.tenant_id}';"
                f"ALTER ROLE {role} SET TimeZone = 'UTC'"
            )
        connected = {"sqlalchemy_uri": self._database_uri, "expose_in_sqllab": False}
        database_id = api.ensure("database", "database_name", f"akili_{target.tenant_id.hex}", connected)
        place = {"database": database_id, "schema": relation.schema, "table_name": target.sql_name}
        dataset_id = (self._dataset(api) or api.call("POST", "dataset/", place))["id"]
        api.call("PUT", f"dataset/{dataset_id}/refresh")

        clause = f"{TENANT_COLUMN} = '{target.tenant_id}'"
        api.ensure(
            "rowlevelsecurity",
            "name",
            self._name,
            {"filter_type": "Base", "tables": [dataset_id], "roles": [], "clause": clause},
        )
        role_id = api.ensure(_ROLES, "name", self._name, {})
        api.call(
            "POST", f"{_ROLES}/{role_id}/permissions", {"permission_view_menu_ids": [self._permission(api, dataset_id)]}
        )
        self._sync_role_members(api, role_id)
        self._make_dashboard(api, dataset_id)

        interval = target.definition.serving.visualization.refresh_interval
        described = {
            "description": target.definition.product.metadata.description,
            "cache_timeout": int(interval.total_seconds()) if interval else None,
            "extra": self._setup_fingerprint,
        }
        api.call("PUT", f"dataset/{dataset_id}", described)

    def _permission(self, api: SupersetSession, dataset_id: int) -> int:
        name = f"[akili_{self._target.tenant_id.hex}].[{self._target.sql_name}](id:{dataset_id})"
        # Unfiltered, since releases of Superset differ in what this list can be filtered by.
        for pair in api.each("security/permissions-resources"):
            if pair["permission"]["name"] == "datasource_access" and pair["view_menu"]["name"] == name:
                return int(pair["id"])
        raise StoreError("Superset made no permission for the dataset.")

    def _make_dashboard(self, api: SupersetSession, dataset_id: int) -> None:
        definition = self._target.definition
        title = {"dashboard_title": f"{definition.name} v{definition.product.metadata.major}", "published": True}
        dashboard_id = api.ensure("dashboard", "slug", self._name, title)
        existing = {
            chart["slice_name"]: chart["id"]
            for chart in api.each("chart", ("datasource_id", "eq", dataset_id), ("dashboards", "rel_m_m", dashboard_id))
        }

        def save(chart: Chart) -> int:
            params = {"datasource": f"{dataset_id}__table", "viz_type": chart.kind, **chart.options}
            fields = {
                "slice_name": chart.title,
                "viz_type": chart.kind,
                "datasource_id": dataset_id,
                "datasource_type": "table",
                "params": json.dumps(params),
                "dashboards": [dashboard_id],
            }
            if chart.title in existing:
                return int(api.call("PUT", f"chart/{existing[chart.title]}", fields)["id"])
            return int(api.call("POST", "chart/", fields)["id"])

        layout = TEMPLATES[definition.serving.visualization.dashboard_template](definition.output)
        saved = [[(save(chart), chart) for chart in row] for row in layout]
        # With positions in its metadata, Superset also takes off the dashboard any chart that they leave out.
        api.call("PUT", f"dashboard/{dashboard_id}", {"json_metadata": json.dumps({"positions": positions(saved)})})

    def _sync_role_members(self, api: SupersetSession, role_id: int) -> None:
        api.call("PUT", f"{_ROLES}/{role_id}/users", {"user_ids": sorted(self._user_ids(api))})

    def _user_ids(self, api: SupersetSession) -> set[int]:
        emails = {email.lower() for email in self._readers()}
        return {user["id"] for user in api.each("security/users") if user["email"].lower() in emails}
