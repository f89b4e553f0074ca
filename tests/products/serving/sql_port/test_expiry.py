from datetime import timedelta

import psycopg
import pytest
import time_machine
from django.utils import timezone

from tenants.actions import issue_token
from tests.support.command import akili
from tests.support.web import UnscopedClient


@pytest.mark.slow
def test_an_expired_token_ends_its_open_connection_and_opens_no_other_way_in(viewer, sql_port, live_server):
    token = issue_token(viewer, name="laptop", actor=viewer).secret
    api = UnscopedClient(headers={"Authorization": f"Bearer {token}"})
    with sql_port.connect(viewer, password=token) as connection:
        assert (connection.execute("SELECT 1").fetchone(), api.get("/api/v1/whoami").status_code) == ((1,), 200)
        with time_machine.travel(timezone.now() + timedelta(days=90, minutes=1)):
            with pytest.raises(psycopg.errors.InvalidAuthorizationSpecification, match="has expired"):
                connection.execute("SELECT 1")
            assert connection.closed
            with pytest.raises(psycopg.OperationalError, match="has expired"):
                sql_port.connect(viewer, password=token)
            assert api.get("/api/v1/whoami").status_code == 401
            assert "has expired" in akili("search", "orders", AKILI_URL=live_server.url, AKILI_TOKEN=token).err
