from django.urls import path

from products.access import views

app_name = "access"
urlpatterns = [
    path("products/<slug:domain>/<slug:name>/access", views.product_access, name="product"),
    path("products/<slug:domain>/<slug:name>/access/request", views.ask, name="request"),
    path("products/<slug:domain>/<slug:name>/access/raise", views.raise_level, name="raise_level"),
    path("requests", views.inbox, name="inbox"),
    path("my-access", views.mine, name="mine"),
    path("grants/<int:pk>/approve", views.approve, name="approve"),
    path("grants/<int:pk>/deny", views.deny, name="deny"),
    path("grants/<int:pk>/revoke", views.revoke, name="revoke"),
]
