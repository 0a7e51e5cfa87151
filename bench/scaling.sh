#!/usr/bin/env bash
# What one huge function costs to instrument and to optimize, as it grows tenfold.
#   scaling.sh HONE [BLOCKS...]
set -euo pipefail
hone=$(realpath "$1")
shift
(($#)) || set -- 10000 100000 1000000
here=$(cd "$(dirname "$0")" && pwd)
"$here/../scripts/install-packages.sh" scaling
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# The median CPU time of nine runs, in milliseconds.
cost() {
  local TIMEFORMAT='%3U %3S'
  for _ in {1..9}; do time "$hone" "$@" >/dev/null; done 2>&1 |
    awk '{ print ($1 + $2) * 1000 }' | sort -n | sed -n 5p
}

echo "| Blocks | Instrument | Optimize |"
echo "|---|---|---|"
for blocks; do
  python3 "$here/scaling/huge_function.py" "$blocks" | gcc -x assembler - -o app
  rm -rf profile
  instrumenting=$(cost instrument app -o counting --profile profile/%m)
  [[ $(./counting) == "$(./app)" ]]
  optimizing=$(cost optimize app -p profile -o fast)
  [[ $(./fast other input) == "$(./app other input)" ]]
  objdump -t -j .hone.text fast | grep -q ' main$'
  echo "| $blocks | $instrumenting ms | $optimizing ms |"
done
