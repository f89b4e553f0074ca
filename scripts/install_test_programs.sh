#!/bin/sh
# The tests drive Chromium and read from MariaDB. PostgreSQL and Redis they can fetch for themselves.
# With --slow, this also installs the clients that visit the SQL port, LibreOffice for workbooks, and sshd for SFTP.
set -eu
PATH="$PATH:/usr/sbin"

missing=""
command -v chromium >/dev/null || missing="$missing chromium"
command -v mariadbd >/dev/null || missing="$missing mariadb-server"
if [ "${1:-}" = --slow ]; then
  command -v psql >/dev/null || missing="$missing postgresql-client"
  command -v javac >/dev/null || missing="$missing default-jdk-headless"
  [ -e /usr/share/java/postgresql.jar ] || missing="$missing libpostgresql-jdbc-java"
  command -v soffice >/dev/null || missing="$missing libreoffice-calc-nogui"
  command -v sshd >/dev/null || missing="$missing openssh-server"
  command -v isql >/dev/null || missing="$missing unixodbc"
  ls /usr/lib/*/odbc/psqlodbcw.so >/dev/null 2>&1 || missing="$missing odbc-postgresql"
fi
[ -n "$missing" ] || exit 0

if [ "$(id -u)" -eq 0 ] && command -v apt-get >/dev/null; then
  apt-get update -qq
  # shellcheck disable=SC2086
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
else
  echo "Not installed:$missing. The tests that need them will be skipped." >&2
fi
