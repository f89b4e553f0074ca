from django.urls import path

from products.access import views
from products.access.clearances import views as clearances
from products.access.history import views as history

app_name = "access"
urlpatterns = [
    path("products/<slug:domain>/<slug:name>/access", views.product_access, name="product"),
    path("products/<slug:domain>/<slug:name>/access/request", views.request_access, name="request"),
    path("products/<slug:domain>/<slug:name>/access/raise", views.raise_level, name="raise_level"),
    path("products/<slug:domain>/<slug:name>/access/ended", views.ended_grant_list, name="ended"),
    path("products/<slug:domain>/<slug:name>/access/history", history.history, name="history"),
    path("products/<slug:domain>/<slug:name>/access/history/export", history.export_history, name="export_history"),
    path("products/<slug:domain>/<slug:name>/access/audit", history.audit, name="audit"),
    path("products/<slug:domain>/<slug:name>/access/audit/export", history.export_audit, name="export_audit"),
    path("requests", views.inbox, name="inbox"),
    path("clearances", clearances.clearance_list, name="clearances"),
    path("clearances/<int:pk>", clearances.clearance, name="clearance"),
    path("clearances/<int:pk>/approve", clearances.approve, name="approve_clearance"),
    path("clearances/<int:pk>/revoke", clearances.revoke, name="revoke_clearance"),
    path("my-access", views.my_access, name="mine"),
    path("grants/<int:pk>/approve", views.approve, name="approve"),
    path("grants/<int:pk>/deny", views.deny, name="deny"),
    path("grants/<int:pk>/revoke", views.revoke, name="revoke"),
]
