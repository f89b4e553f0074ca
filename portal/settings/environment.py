"""The variables that settings are read from, and the few values that several areas build on."""

from urllib.parse import urlsplit

import environ

from portal import paths

HOME = paths.home()

# `akili up` leaves its variables here, so that manage.py reaches the same stack. The real environment wins.
if (HOME / "environment").is_file():
    environ.Env.read_env(HOME / "environment")

env = environ.Env()
env.prefix = "AKILI_"

PUBLIC_URL: str = env.str("PUBLIC_URL").rstrip("/")
_host = urlsplit(PUBLIC_URL).hostname or ""
PUBLIC_HOST = f"[{_host}]" if ":" in _host else _host  # an IPv6 address keeps its brackets
DATABASE_URL: str = env.str("DATABASE_URL")
REDIS_URL: str = env.str("REDIS_URL")
