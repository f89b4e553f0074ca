#!/bin/sh
# The tests drive Chromium and read from MariaDB. PostgreSQL and Redis they can fetch for themselves.
set -eu
PATH="$PATH:/usr/sbin"

missing=""
command -v chromium >/dev/null || missing="$missing chromium"
command -v mariadbd >/dev/null || missing="$missing mariadb-server"
[ -n "$missing" ] || exit 0

if [ "$(id -u)" -eq 0 ] && command -v apt-get >/dev/null; then
  apt-get update -qq
  # shellcheck disable=SC2086
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
else
  echo "Not installed:$missing. The tests that need them will be skipped." >&2
fi
