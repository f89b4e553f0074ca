"""The code location. It needs the same AKILI_ variables as a worker."""

import os

import django
from django.db import connection

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
django.setup()

from portal.integrations.dagster.assets import definitions  # noqa: E402

defs = definitions()
connection.close()
