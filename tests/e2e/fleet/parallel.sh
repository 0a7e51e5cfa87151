#!/usr/bin/env bash
# plain-only
# A tree of merges whose workers are killed and retried gives the bytes of a single merge.
. "$(dirname "$0")/../common.sh"
recipe=$TESTS/../examples/fleet/merge-parallel.sh
export HOME=$WORK FAN_IN=2 SSH=ssh REAL_HONE=$HONE_BUILD/hone CALLS=$WORK/calls

clang-14 -g -Wl,--build-id "$HERE/programs/visits.c" -o plain
clang-14 -fprofile-generate "$HERE/programs/visits.c" -o counters
hone instrument plain -o edges
for host in 1 2 3 4 5; do
  for run in 1 2; do
    LLVM_PROFILE_FILE="hosts/$host/it's counters/$run" ./counters $((host * run))
    HONE_PROFILE="hosts/$host/it's edges/%m" ./edges $((host * run))
    mkdir -p "hosts/$host/it's heap"
    hone heap -o "hosts/$host/it's heap/$run" -- ./plain $((host * run)) 2>/dev/null
  done
done

for kind in edges counters heap; do
  printf '%s\r\n' {1,2,3,4}":it's $kind" '' "hosts/5/it's $kind" >list.txt
  rm -rf calls && mkdir calls
  PATH=$HERE/programs:$PATH "$recipe" list.txt tree.$kind
  hone merge hosts/*/"it's $kind" -o single.$kind
  cmp tree.$kind single.$kind
  (($(find calls -name 'killed-*' | wc -l) >= 3))
done

echo damaged >"hosts/5/it's heap/3"
echo "hosts/5/it's heap" >list.txt
expect_failure 1 "it's heap/3: it does not start like" "$recipe" list.txt nothing
[[ ! -e nothing ]]
MERGE_FLAGS=--skip-bad "$recipe" list.txt most
hone show most >/dev/null
expect_equal "$(find . -name '.merge-*')" ''
