"""One populated tenant that all of a module's tests share. Each test rolls back its changes."""

import contextlib

import pytest
from django.conf import settings
from django.db import transaction
from django.test import override_settings

from tenants.scoping import in_tenant
from tests.access_cases.scenario import populate
from tests.support import servers, workers
from tests.support.people import make_tenant
from tests.support.web import signed_in, token_for


@pytest.fixture(scope="module")
def shared_tenant(django_db_setup, django_db_blocker, redis_client):
    """The tenant, its cast, and the headers of each for pages and for the API."""
    with populated_tenant(django_db_setup, django_db_blocker, redis_client, populate) as populated:
        yield populated


@contextlib.contextmanager
def populated_tenant(django_db_setup, django_db_blocker, redis_client, populate):
    database = contextlib.contextmanager(servers.db.__wrapped__)(django_db_setup, django_db_blocker, redis_client)
    with database, override_settings(API_CALLS_PER_ADDRESS=10**6, API_CALLS_PER_TOKEN=10**6):
        with in_tenant(tenant := make_tenant()):
            cast = populate(workers.work.__wrapped__(None, redis_client))
        visitors = {"anonymous": ({}, {})}
        for role, member in cast.items():
            session = signed_in(member).cookies[settings.SESSION_COOKIE_NAME]
            visitors[role] = (
                {"Cookie": f"{session.key}={session.value}"},
                {"Authorization": f"Bearer {token_for(member)}"},
            )
        yield tenant, cast, visitors


@contextlib.contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
