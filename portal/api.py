"""The root of /api/v1. Each app brings its own routes."""

from django.utils.module_loading import import_string

from products.serving.api import store_router
from tenants.web.api import make_api

api = make_api()
paths: list[str] = []

for app in (
    "products.discovery",
    "products.discovery.glossary",
    "products.deploys",
    "products.previews",
    "products.editor",
    "products.erasure",
    "products.runs",
    "products.ingest",
    "products.serving",
    "quality",
    "products.access",
    "products.connections",
    "portal.handover",
    "portal.notifications",
    "portal.integrations",
    "tenants",
):
    router = import_string(f"{app}.api.router")
    api.add_router("", router)
    paths += [path for mount in router.build_routers("") for path in mount.template.path_operations]
api.add_router("", store_router(paths))
