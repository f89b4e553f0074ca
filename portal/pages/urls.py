from django.urls import path

from portal.pages import groups, home, product

app_name = "pages"
urlpatterns = [
    path("", home.home_page, name="home"),
    path("domains/<slug:domain>", groups.domain_page, name="domain"),
    path("teams/<slug:slug>/products", groups.team_page, name="team"),
    path("products/<slug:domain>/<slug:name>", product.overview, name="product"),
    path("products/<slug:domain>/<slug:name>/schema", product.schema, name="schema"),
]
