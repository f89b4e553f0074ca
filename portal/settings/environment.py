"""The variables that settings are read from, and the few values that several areas build on."""

import environ

from portal import paths

HOME = paths.home()

# `akili up` leaves its variables here, so that manage.py reaches the same stack. The real environment wins.
if (HOME / "environment").is_file():
    environ.Env.read_env(HOME / "environment")

env = environ.Env()
env.prefix = "AKILI_"

PUBLIC_URL: str = env.str("PUBLIC_URL").rstrip("/")
DATABASE_URL: str = env.str("DATABASE_URL")
REDIS_URL: str = env.str("REDIS_URL")
