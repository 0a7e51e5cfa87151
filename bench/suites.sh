#!/usr/bin/env bash
# Tunes Debian's python3.11 and PostgreSQL, then runs CPython's test suite and pgbench on the
# results and on the originals.   suites.sh HONE [python|postgres]...
set -euo pipefail
hone=$(realpath "$1")
shift
(($#)) || set -- python postgres
here=$(cd "$(dirname "$0")" && pwd)
"$here/../scripts/install-packages.sh" suites
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"

# Prints one line for each test: its module, name and outcome.
run_python_tests() {
  local python=$1 results=$2
  mkdir "$results.logs"
  # shellcheck disable=SC2016
  grep -v '^#' "$here/stock/python-modules.txt" | xargs -n 1 |
    PYTHONHASHSEED=0 PYTHONHOME=/usr xargs -P "$(nproc)" -I MODULE env --default-signal=INT sh -c \
      'timeout 900 "$0" -B "$1" "$2" "$3" >"$3.log" 2>&1 || echo "$2 exit-status $?" >>"$3"' \
      "$python" "$here/stock/python_outcomes.py" MODULE "$work/$results.logs/MODULE.outcomes"
  sort "$results.logs"/*.outcomes >"$results"
}

check_python() {
  "$hone" tune /usr/bin/python3.11 -o python3.11 --runs 0 -- \
    "$here/workloads/run.sh" python3.11 '{}' train >/dev/null
  mkdir original tuned
  cp /usr/bin/python3.11 original/
  mv python3.11 tuned/
  run_python_tests "$work/original/python3.11" original.results
  run_python_tests "$work/tuned/python3.11" tuned.results
  diff original.results tuned.results
  echo "python3.11: $(cut -d' ' -f1 tuned.results | uniq | wc -l) modules give the original's results:" \
    "$(awk '{ print $2 }' tuned.results | sort | uniq -c | xargs)"
}

check_postgres() {
  local server=/usr/lib/postgresql/15/bin/postgres
  "$hone" tune $server -o postgres --runs 0 -- "$here/workloads/postgres.sh" train '{}' >/dev/null
  "$here/workloads/postgres.sh" test $server >original.results
  "$here/workloads/postgres.sh" test "$work/postgres" >tuned.results
  diff original.results tuned.results
  echo "postgres: pgbench ran clean, and left the same sums in the tables as with the original"
  grep '^number' tuned.results
}

for suite; do "check_$suite"; done
