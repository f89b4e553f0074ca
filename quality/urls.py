from django.urls import path

from quality.views import product

app_name = "quality"
urlpatterns = [
    path("products/<slug:domain>/<slug:name>/quality", product.quality_tab, name="product"),
]
