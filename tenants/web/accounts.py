"""The routes for signing in and out."""

from django.urls import include, path

urlpatterns = [path("accounts/", include("allauth.urls"))]
