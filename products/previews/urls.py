from django.urls import path

from products.previews import views

app_name = "previews"

urlpatterns = [
    path("previews/<uuid:pk>", views.preview, name="preview"),
    path("previews/<uuid:pk>/query", views.query, name="query"),
    path("plans/<uuid:pk>/preview", views.preview_plan, name="of_plan"),
]
