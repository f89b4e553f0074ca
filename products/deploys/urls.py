from django.urls import path

from products.deploys import actions
from products.deploys.views import lifecycle, plans, renames, versions

app_name = "deploys"

PRODUCT = "products/<slug:domain>/<slug:name>"

urlpatterns = [
    path("plans/<uuid:pk>", plans.plan, name="plan"),
    path("plans/<uuid:pk>/deploy", plans.deploy, name="deploy"),
    path("plans/<uuid:pk>/clearances", plans.request_clearances, name="request_clearances"),
    path("plans/<uuid:pk>/again", plans.plan_again, name="plan_again"),
    path("deployments/<uuid:pk>", plans.deployment, name="deployment"),
    path("deployments/<uuid:pk>/approve", plans.approve, name="approve"),
    path("deployments/<uuid:pk>/reject", plans.reject, name="reject"),
    path("approvals", plans.approvals, name="approvals"),
    path(f"{PRODUCT}/plan", plans.plan_registered, name="plan_registered"),
    path(f"{PRODUCT}/versions", versions.versions, name="versions"),
    path(f"{PRODUCT}/versions/compare", versions.compare, name="compare"),
    path(f"{PRODUCT}/versions/<str:number>", versions.version, name="version"),
    path(f"{PRODUCT}/versions/<str:number>/restore", plans.plan_restore, name="restore"),
    path(f"{PRODUCT}/inputs/<slug:input_id>/batches/<int:pk>/map", renames.map_columns, name="map_columns"),
    path(f"{PRODUCT}/pause", lifecycle.view_for(actions.pause, "reason"), name="pause"),
    path(f"{PRODUCT}/resume", lifecycle.view_for(actions.resume), name="resume"),
    path(f"{PRODUCT}/deprecate", lifecycle.view_for(actions.deprecate, "notice"), name="deprecate"),
    path(f"{PRODUCT}/reinstate", lifecycle.view_for(actions.reinstate), name="reinstate"),
    path(f"{PRODUCT}/retire", lifecycle.view_for(actions.retire), name="retire"),
]
