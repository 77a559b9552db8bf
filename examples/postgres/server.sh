#!/bin/sh
# Starts or stops a PostgreSQL server on loopback, with its data in $DIR.
set -eu

# Debian keeps the server's programs off the PATH.
for bin in /usr/lib/postgresql/*/bin; do PATH=$PATH:$bin; done

# PostgreSQL refuses to run as root.
as_owner() {
  if [ "$(id -u)" = 0 ]; then setpriv --reuid=nobody --clear-groups "$@"; else "$@"; fi
}

cd /
case $1 in
  start)
    as_owner mkdir -m 700 "$DIR"
    printf '%s\n' "$PASSWORD" | as_owner tee "$DIR/password" >/dev/null
    as_owner initdb -D "$DIR/data" -U postgres -A scram-sha-256 -E UTF8 --no-locale --no-sync --pwfile="$DIR/password"
    as_owner pg_ctl start -w -D "$DIR/data" -l "$DIR/log" -o "-h 127.0.0.1 -p $PORT -k ''"
    ;;
  stop)
    as_owner pg_ctl stop -w -m fast -D "$DIR/data"
    as_owner rm -r "$DIR"
    ;;
esac
