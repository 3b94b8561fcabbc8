#!/bin/sh
# Starts PostgreSQL. An empty volume first gets a superuser and a database, both named POSTGRES_USER.
set -eu
rule='host all all all scram-sha-256'
if [ ! -s "$PGDATA/PG_VERSION" ]; then
    printf '%s\n' "${POSTGRES_PASSWORD:?is needed for a new database}" >/tmp/password
    initdb --username "$POSTGRES_USER" --pwfile /tmp/password --auth-local trust --auth-host scram-sha-256
    rm /tmp/password
    echo "CREATE DATABASE \"$POSTGRES_USER\"" | postgres --single postgres >/dev/null
    echo "$rule" >>"$PGDATA/pg_hba.conf"
fi
exec postgres -c listen_addresses='*'
