#!/usr/bin/env bash
# A merge has every context of its inputs, with or without debug information, and each version of
# the formats still reads.
. "$(dirname "$0")/common.sh"
build=(-O1 -w -fno-builtin -fno-optimize-sibling-calls)

stacks() { hone show --all --json "$1" | jq -c --argjson times "$2" \
  '[.contexts[] | [.bytes * $times, [.frames[] | .symbol, .line]]] | sort'; }

for flag in -g -g0 -s; do
  $CC "${build[@]}" $flag -o "sites$flag" "$PROGRAMS/sites.c"
  record "profile$flag" 3 "./sites$flag"
  hone merge "profile$flag" "profile$flag" -o "twice$flag" >/dev/null 2>"merge$flag.err"
  hone merge "twice$flag" "profile$flag" -o "thrice$flag" >/dev/null 2>&1
  expect_equal "$(stacks "thrice$flag" 1)" "$(stacks "profile$flag" 3)"
  llvm-profdata-22 show --memory "thrice$flag" >"llvm$flag"
done
expect_match llvm-g AllocSites
expect_no_match llvm-s AllocSites
expect_match merge-s.err 'clang needs debug information.*sites-s'
expect_no_match merge-g.err 'debug information'

# Once the program is gone, its addresses could never be named.
mv sites-g moved
expect_failure 1 'sites-g' hone merge profile-g -o refused
hone merge profile-g --binary moved -o found >/dev/null 2>&1
read_heap found
expect_site leaked unfreed_bytes=1000

# A run adds to a file of version 1.
cp "$HERE/version-1.heap" mixed
expect_failure 1 "no figure for 'at-peak'" hone show mixed --sort at-peak
before=$(hone show mixed --json 2>/dev/null | jq .allocations)
HONE_HEAP_PROFILE=mixed LD_PRELOAD=$LIBRARY ./moved || true
read_heap mixed
expect_site leaked unfreed_bytes=1000
expect_equal "$(jq .allocations heap.json)" "$((before + $(hone show found --json | jq .allocations)))"

read_heap "$HERE/version-2.heap" --by thread --timeline
expect_equal "$(jq -c '[.groups[] | select(.bytes == 51200).thread] | sort' heap.json)" \
  '["logger","worker-0","worker-1"]'
expect_equal "$(jq '.timeline.live_bytes[.timeline.peak_index] - .peak_bytes' heap.json)" 0
read_heap "$HERE/trailer-version-2.memprof"
expect_site held at_peak_bytes=153600
expect_site in_child unfreed_bytes=71680
