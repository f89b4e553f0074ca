from django.urls import include, path

from portal.api import api
from portal.health import health
from portal.metrics import metrics

handler500 = "tenants.web.problems.server_error"

urlpatterns = [
    path("health", health, name="health"),
    path("metrics", metrics, name="metrics"),
    path("api/v1/", api.urls),
    path("", include("tenants.web.accounts")),
]

# Served under /t/<tenant>/: see tenants.addresses.
tenant_urlpatterns = [
    path("", include("tenants.urls")),
    path("", include("products.connections.urls")),
    path("", include("products.access.urls")),
    path("", include("products.ingest.urls")),
    path("", include("products.runs.urls")),
    path("", include("products.discovery.urls")),
    path("", include("products.serving.urls")),
    path("", include("products.deploys.urls")),
    path("", include("products.previews.urls")),
    path("", include("products.editor.urls")),
    path("", include("products.erasure.urls")),
    path("", include("quality.urls")),
    path("", include("portal.handover.urls")),
    path("", include("portal.notifications.urls")),
    path("", include("portal.integrations.urls")),
    path("", include("portal.pages.urls")),
]
