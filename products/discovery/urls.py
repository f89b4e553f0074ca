from django.urls import path

from products.discovery.views import lineage, search

app_name = "discovery"
urlpatterns = [
    path("products", search.search_page, name="search"),
    path("search/facets", search.facets, name="facets"),
    path("products/<slug:domain>/<slug:name>/lineage", lineage.graph_page, name="lineage"),
    path("products/<slug:domain>/<slug:name>/lineage/reach", lineage.reach, name="reach"),
    path("products/<slug:domain>/<slug:name>/lineage/columns", lineage.columns_page, name="columns"),
    path("products/<slug:domain>/<slug:name>/lineage.csv", lineage.export, name="lineage_csv"),
]
