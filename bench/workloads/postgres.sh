#!/usr/bin/env bash
# Starts a server with a new cluster on loopback, runs pgbench, prints what the tables then hold,
# and stops the server.   postgres.sh train|test [WRAPPER...] SERVER
#
# The server will not run as root, so root lends it the user nobody, who must be able to read it.
set -euo pipefail
input=$1
shift
PATH=/usr/lib/postgresql/15/bin:$PATH
as_owner=()
((EUID != 0)) || as_owner=(setpriv --reuid=nobody --regid=nogroup --clear-groups)

folder=$(mktemp -d)
trap '"${as_owner[@]}" pg_ctl -s -D "$folder/data" -m immediate stop 2>/dev/null; rm -rf "$folder"' EXIT
((EUID != 0)) || chown nobody "$folder"
cd "$folder"

unset "${!PG@}"
PGPORT=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
PGPASSWORD=$(head -c 18 /dev/urandom | base64)
export PGHOST=127.0.0.1 PGPORT PGUSER=bench PGPASSWORD PGDATABASE=postgres
echo "$PGPASSWORD" | install -m 644 /dev/stdin password
"${as_owner[@]}" initdb -D data -U bench --auth=md5 --pwfile=password --no-sync >/dev/null
"${@:1:$#-1}" "${as_owner[@]}" "${@: -1}" -D data -c listen_addresses=127.0.0.1 \
  -c unix_socket_directories= -c fsync=off -c autovacuum=off -c jit=off >server.log 2>&1 &
server=$!

fail() {
  cat ./*.log >&2
  exit 1
}
until grep -q 'ready to accept connections' server.log; do
  kill -0 $server || fail
  sleep 0.05
done

bench() { pgbench "$@" >>pgbench.log 2>&1 || fail; }
if [[ $input == train ]]; then
  bench --initialize --scale=1
  bench --random-seed=1 --client=2 --transactions=1000
  bench --random-seed=2 --transactions=3000 --builtin=select-only --protocol=extended
else
  bench --initialize --scale=2 --foreign-keys
  bench --random-seed=3 --client=4 --transactions=500
  bench --random-seed=4 --transactions=3000 --protocol=prepared --no-vacuum --builtin=tpcb-like \
    --builtin=simple-update --builtin=select-only
fi
grep -E '^number of (transactions actually processed|failed transactions)' pgbench.log
psql -XAt -c 'SELECT count(*), sum(abalance) FROM pgbench_accounts' \
  -c 'SELECT bid, sum(tbalance) FROM pgbench_tellers GROUP BY 1 ORDER BY 1' \
  -c 'SELECT count(*), sum(delta) FROM pgbench_history'

"${as_owner[@]}" pg_ctl -s -D data -m fast stop
wait $server || fail
! grep -Eq 'ERROR|FATAL|PANIC|terminated by' server.log || fail
trap 'rm -rf "$folder"' EXIT
