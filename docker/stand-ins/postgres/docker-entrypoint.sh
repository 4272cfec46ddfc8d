#!/usr/bin/env bash
# On an empty PGDATA, creates POSTGRES_USER and POSTGRES_DB with POSTGRES_PASSWORD or POSTGRES_PASSWORD_FILE.
set -euo pipefail
[[ $1 != -* ]] || set -- postgres "$@"
[ "$1" = postgres ] || exec "$@"

[ -z "${POSTGRES_PASSWORD_FILE:-}" ] || POSTGRES_PASSWORD=$(<"$POSTGRES_PASSWORD_FILE")
if [ "$(id -u)" = 0 ]; then
    install -d -o postgres -g postgres "$PGDATA"
    export POSTGRES_PASSWORD POSTGRES_PASSWORD_FILE=
    exec setpriv --reuid postgres --regid postgres --init-groups "$0" "$@"
fi

if [ ! -s "$PGDATA/PG_VERSION" ]; then
    user=${POSTGRES_USER:-postgres}
    database=${POSTGRES_DB:-$user}
    : "${POSTGRES_PASSWORD:?a new database needs POSTGRES_PASSWORD or POSTGRES_PASSWORD_FILE}"
    initdb --username="$user" --pwfile=<(echo "$POSTGRES_PASSWORD") ${POSTGRES_INITDB_ARGS:-}
    echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
    echo "host all all all ${POSTGRES_HOST_AUTH_METHOD:-scram-sha-256}" >>"$PGDATA/pg_hba.conf"
    [ "$database" = postgres ] || postgres --single postgres <<<"CREATE DATABASE \"$database\""
fi
unset "${!POSTGRES_@}"
exec "$@"
