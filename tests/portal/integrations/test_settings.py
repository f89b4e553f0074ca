import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from portal.settings import integrations


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AKILI_DAGSTER_URL", "localhost:3000"),
        ("AKILI_OPENLINEAGE_URL", "http:///api/v1/lineage"),
        ("AKILI_OPENMETADATA_URL", "catalog.example.com"),
        ("AKILI_SPARK_URLS", "sc://spark.example.com:15002"),
        ("AKILI_SPARK_URLS", '["sc://spark.example.com:15002"]'),
        ("AKILI_SPARK_URLS", '{"default": "spark://spark.example.com:7077"}'),
    ],
)
def test_an_address_that_cannot_work_is_refused_at_the_start_by_name(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=f"^{name} must"):
        runpy.run_path(integrations.__file__)
