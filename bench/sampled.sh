#!/usr/bin/env bash
# sampled.sh HONE NAME BINARY [ROUNDS]: optimizes a workload from timer samples and from exact
# counts, and prints each version's CPU time over the original's on the held-out input. The versions
# run at once on one core, so that whatever else the machine does slows them alike.
set -euo pipefail
hone=$(realpath "$1") name=$2 rounds=${4:-5}
workload=$(dirname "$(realpath "$0")")/workloads/run.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$3" "$work/original"
cd "$work"

"$hone" instrument original -o counting >/dev/null
"$workload" "$name" counting train >/dev/null
"$hone" optimize original -p counting.profile -o exact >/dev/null
for rate in 20000 50000; do
  RUNNER="perf record -q -N -e cpu-clock:u -F $rate -o $work/perf.data" \
    "$workload" "$name" original train >/dev/null
  "$hone" show perf.data --top 0 | sed -n "1s/^/$rate-Hz: /p"
  "$hone" optimize original -p perf.data -o $rate-Hz >/dev/null
done

versions=(original exact 20000-Hz 50000-Hz)
TIMEFORMAT='%U %S'
for ((round = 0; round < rounds; round++)); do
  for version in "${versions[@]}"; do
    { time taskset -c 0 "$workload" "$name" "$version" test >"$version.sum" 2>/dev/null; } 2>>"$version.times" &
  done
  wait
  for version in "${versions[@]}"; do cmp original.sum "$version.sum"; done
done
for version in "${versions[@]:1}"; do
  paste "$version.times" original.times | awk '{ print ($1 + $2) / ($3 + $4) }' | sort -g |
    awk -v name="$version" '{ r[NR] = $1 }
      END { printf "%-9s %.3f (%.3f to %.3f)\n", name, r[int((NR + 1) / 2)], r[1], r[NR] }'
done
