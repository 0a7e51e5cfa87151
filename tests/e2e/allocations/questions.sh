#!/usr/bin/env bash
# What made up the peak, when memory grew, what grew between runs, and in which process and thread.
# shellcheck disable=SC2016
. "$(dirname "$0")/common.sh"
$CC -O1 -g -w -fno-builtin -fno-optimize-sibling-calls -pthread -o phases "$PROGRAMS/phases.c"

expect_query() { expect_equal "$(jq -c "$1" heap.json)" "$2"; }
series='def series($name): [.contexts[] | select(.frames[0].symbol == $name).live_bytes] | transpose | map(add);'
expect_peak_adds_up() { expect_query '.peak_bytes - ([.contexts[].at_peak_bytes] | add)' 0; }

# The process is killed after more than 512 ms, so the timeline's interval has doubled twice.
record grow.heap 137 ./phases grow
read_heap grow.heap --sort at-peak --timeline
expect_query '[.contexts[:2][].frames[0].symbol]' '["spike","steady"]'
expect_site early at_peak_bytes=0 peak_bytes=307200
expect_site steady at_peak_bytes=102400 peak_bytes=204800
expect_peak_adds_up
expect_query '.timeline | .times_ms == (.times_ms | sort) and (.times_ms | length > 128 and length <= 258)' true
expect_query '.timeline.live_bytes == ([.contexts[].live_bytes] | transpose | map(add))' true
expect_query '[.timeline.live_bytes[.timeline.peak_index, -1]] == [.peak_bytes, .unfreed_bytes]' true
expect_query "$series"'series("steady") | . == sort and unique == [range(21) * 10240]' true
expect_query "$series"'series("early") | unique == [0, 307200] and (rindex(307200) < length / 2)' true
expect_query "$series"'series("churned")[2:] | max <= 1000 and (map(select(. > 0)) | length > 100)' true
hone show grow.heap --timeline >shown
expect_match shown ' 50[01]\.[0-9] KiB  #{30} peak  400\.0 KiB in spike < main$'
hone export grow.heap --metric peak_space >folded
expect_match folded ';main;steady 102400$'
expect_no_match folded early

# Threads that race still agree on the peak.
record random.heap 0 ./phases random
expect_peak_adds_up

record threads.heap 0 ./phases threads
expect_site held contexts=1 peak_bytes=153600 at_peak_bytes=153600
expect_site in_child at_peak_bytes=0
read_heap threads.heap --by process
expect_query '[.groups[] | select(.process == "child") | .bytes, .at_peak_bytes]' '[71680,71680]'
child=$(jq '.groups[] | select(.process == "child").pid' heap.json)
read_heap threads.heap --process "$child"
expect_query '[.bytes, .peak_bytes, .at_peak_bytes, .processes, .unfinished]' '[71680,71680,71680,1,1]'
read_heap threads.heap --by thread
expect_query '[.groups[] | select(.bytes == 51200).thread] | sort' '["logger","worker-0","worker-1"]'
read_heap threads.heap --thread 'worker-*' --timeline
expect_site held allocations=2 at_peak_bytes=102400
expect_query '.timeline.live_bytes | max' 102400
read_heap threads.heap --thread logger --thread child
expect_query .bytes 122880
hone show threads.heap --by thread >shown
expect_match shown '^ +50\.0 KiB +1 +50\.0 KiB +0 B  logger \(tid [0-9]+\) of phases \(pid [0-9]+\)$'
hone export threads.heap --by thread --process phases >folded
expect_match folded '^phases \(pid [0-9]+\);worker-1 \(tid [0-9]+\);.*;held 51200$'
expect_no_match folded in_child
expect_failure 1 'no thread matches --thread' hone show threads.heap --thread nobody
expect_match failure.err 'logger \(tid'
expect_failure 1 'no process matches --process' hone export threads.heap --process nobody

# Threads past the limit share a record.
record many.heap 0 ./phases many
read_heap many.heap --by thread
expect_site held allocations=700 peak_bytes=51200
expect_query '[(.groups | length), .groups[0].tid, .groups[0].allocations]' '[513,0,189]'

# A folder keeps its processes. A merge keeps the peak of the run that had the highest.
mkdir folder
cp grow.heap threads.heap folder
read_heap folder --by process --timeline
expect_query '[.groups[].process] | sort' '["child","phases","phases"]'
expect_peak_adds_up
hone merge threads.heap -o first.memprof >/dev/null 2>&1
for inputs in 'threads.heap grow.heap' 'grow.heap first.memprof'; do
  # shellcheck disable=SC2086
  hone merge $inputs -o sum.memprof >/dev/null 2>&1
  read_heap sum.memprof
  expect_site spike at_peak_bytes=409600
  expect_site held at_peak_bytes=0 bytes=153600
  expect_peak_adds_up
done
expect_failure 1 'does not tell processes and threads apart' hone show sum.memprof --by process
expect_failure 1 'no timeline' hone show sum.memprof --timeline
expect_equal "$(hone diff --json threads.heap first.memprof | jq .differing_contexts)" 0
hone diff threads.heap grow.heap --by process >shown
expect_match shown '^ +-70\.0 KiB +70\.0 KiB +0 B  child$'

# Growth through a wrapper comes before a larger decline, even if an edit has moved the lines.
cat >wrapper.c <<'END'
#include <stdlib.h>
void *xmalloc(size_t size) { return malloc(size); }
void cache(int count) {
    MOVED
    while (count--) xmalloc(1024);
}
void parser(int count) { while (count--) xmalloc(1024); }
int main(int argc, char **argv) { cache(atoi(argv[1])); parser(atoi(argv[2])); return 0; }
END
sed 's/MOVED//' wrapper.c | $CC -g -xc - -o old
sed 's/MOVED/\n\n/' wrapper.c | $CC -g -xc - -o new
record old.heap 0 ./old 100 900
record new.heap 0 ./new 300 100
hone diff old.heap new.heap --sort unfreed >shown
expect_match shown '2 calling contexts: 1 grew and 1 shrank'
expect_match shown '^ 1\. \+200\.0 KiB never freed: from 100\.0 KiB to 300\.0 KiB$'
expect_match shown '^ 2\. -800\.0 KiB never freed'
hone diff old.heap new.heap --sort allocations --json >heap.json
expect_query '[.contexts[] | .frames[1].symbol, .change]' '["cache",200,"parser",-800]'
