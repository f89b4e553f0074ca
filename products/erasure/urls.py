from django.urls import path

from products.erasure import views

app_name = "erasure"

PRODUCT = "products/<slug:domain>/<slug:name>"

urlpatterns = [
    path(f"{PRODUCT}/history/erasures", views.erasures, name="list"),
    path(f"{PRODUCT}/history/erasures/new", views.erase, name="erase"),
    path("erasures/<int:pk>", views.detail, name="detail"),
]
