from django.urls import path

from products.access import views

app_name = "access"
urlpatterns = [path("products/<slug:domain>/<slug:name>/access/request", views.ask, name="request")]
