from django.urls import path

from portal.integrations import views

app_name = "integrations"
urlpatterns = [
    path("integrations", views.integrations, name="list"),
    path("products/<slug:domain>/<slug:name>/contract", views.contract, name="contract"),
]
