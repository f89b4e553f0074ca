import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from portal.settings import ingest, serving


def test_a_rest_catalog_needs_a_place_for_uploads(monkeypatch):
    monkeypatch.setattr(serving, "LAKE_CATALOG", "https://catalog.example.com")
    monkeypatch.setattr(serving, "LAKE_WAREHOUSE", "analytics")
    monkeypatch.delenv("AKILI_UPLOAD_LOCATION", raising=False)
    with pytest.raises(ImproperlyConfigured, match="Set AKILI_UPLOAD_LOCATION"):
        runpy.run_path(ingest.__file__)

    monkeypatch.setenv("AKILI_UPLOAD_LOCATION", "s3://bucket/waiting/")
    assert runpy.run_path(ingest.__file__)["UPLOAD_LOCATION"] == "s3://bucket/waiting"
