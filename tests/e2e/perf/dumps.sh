#!/usr/bin/env bash
# Dumps that are cut, missing or on another clock, and the perf map that the library writes.
. "$(dirname "$0")/common.sh"

emitter=("$HONE_BUILD/examples/jit_emitter" "$EXAMPLES/sums.calc")

record clock.data -- "${emitter[@]}" >/dev/null
expect_equal "$(hottest_function clock.data 2>warning.txt)" shrink
expect_match warning.txt 'record with perf record -k mono'

rm -r dumps
record jit.data -k mono -- "${emitter[@]}" --perf-map --move >/dev/null
dump=$(basename dumps/*)
map=/tmp/perf-${dump//[^0-9]/}.map
perf_counts jit.data >from-map.counts
rm "$map"
expect_match from-map.counts shrink
hone_counts jit.data | diff - from-map.counts

mv "dumps/$dump" kept
expect_equal "$(hottest_function jit.data 2>warning.txt)" '[unknown]'
expect_match warning.txt "$dump: this jitdump is missing"
expect_match warning.txt 'beside the recording'

head -c -100 kept >"$dump"
expect_equal "$(hottest_function jit.data 2>warning.txt)" shrink
expect_match warning.txt 'cut short or damaged at offset [0-9]+; the 5 functions before that'

head -c 20 kept >"$dump"
hone show jit.data 2>warning.txt
expect_match warning.txt "does not begin with a jitdump's header"
