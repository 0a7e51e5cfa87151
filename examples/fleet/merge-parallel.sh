#!/usr/bin/env bash
# merge-parallel.sh LIST OUT [PARALLEL-OPTION...]: merges a fleet's profiles with GNU parallel.
# See docs/fleets.md.
set -euo pipefail
if (($# < 2)); then
  echo "Usage: $0 LIST OUT [PARALLEL-OPTION...]" >&2
  exit 2
fi
tree=$(dirname "$(realpath "$0")")/tree.sh
work=$("$tree" plan "$1" "$2")
trap 'rm -rf "$work"' EXIT

level=0
for count in $("$tree" sizes "$work"); do
  seq 0 $((count - 1)) |
    parallel --quote --retries 3 --halt now,fail=1 "${@:3}" "$tree" task "$work" $level
  level=$((level + 1))
done
