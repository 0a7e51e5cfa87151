#!/usr/bin/env bash
# hone heap leaves the command as it is, and says what is wrong.
. "$(dirname "$0")/common.sh"
$CC -O1 -g -w -fno-builtin -o sites "$PROGRAMS/sites.c"

expect_equal "$(echo input | hone heap -o 'odd %p name' -- sh -c 'cat; cd /; ls / >/dev/null' 2>summary)" input
expect_match summary 'allocations of .* in [23] processes'
read_heap 'odd %p name'
expect_equal "$(jq .unfinished heap.json)" 0

hone heap -o profile --json --depth 2 -- ./sites >totals.json || true
read_heap profile
expect_equal "$(jq -c '[.allocations, .bytes, .peak_bytes]' totals.json)" \
  "$(jq -c '[.allocations, .bytes, .peak_bytes]' heap.json)"
expect_equal "$(jq '[.contexts[].frames | map(select(.inlined | not)) | length] | max' heap.json)" 2

# The profile is there even if hone dies with the command.
{ hone heap -o orphan -- ./sites kill-parent; } 2>/dev/null || true
read_heap orphan
expect_site leaked unfreed_bytes=1000
# shellcheck disable=SC2016
expect_failure 143 'allocations' hone heap -o ended -- sh -c 'kill -TERM $PPID; exec sleep 100'

cp profile before
expect_failure 1 'no such program' hone heap -o profile -- no-such-program
cmp profile before
expect_failure 1 'missing/profile' hone heap -o missing/profile -- ./sites
expect_failure 1 'regular file' hone heap -o /dev/null -- ./sites
expect_failure 2 'after --' hone heap -o profile ./sites
echo 'int main(void) { return 0; }' | $CC -static -xc - -o static
expect_failure 1 'no process started the heap profiler' hone heap -o profile -- ./static

head -c -8 orphan >short
expect_failure 1 'short: .*the file ends' hone show short

# The library warns once, and the program runs on.
preloaded() { HONE_HEAP_PROFILE=$1 LD_PRELOAD=$LIBRARY ./sites fork; }
expect_failure 3 'cut short; it was moved' preloaded short
expect_failure 3 'not a folder' preloaded sites/profile
expect_equal "$(wc -l <failure.err)" 1
for blocks in 1 8 40 60; do
  (ulimit -f "$blocks" && expect_failure 3 'limit on file size' preloaded "small-$blocks")
  read_heap "small-$blocks"
done

expect_failure 3 'no space left' on_full_disk full 32k \
  env HONE_HEAP_PROFILE=full/profile LD_PRELOAD="$LIBRARY" ./sites fork

# The live file grows with contexts and live blocks, not with allocations.
$CXX -O1 -g -o churn -xc++ - <<'END'
#include <map>
#include <string>
int main(int, char **argv)
{
    std::map<std::string, std::map<int, std::string>> table;
    for (int i = std::stoi(argv[1]); i > 0; i--) {
        table.erase(std::to_string(i % 100));
        table[std::to_string(i % 100)];
    }
}
END
for rounds in 1000 100000; do HONE_HEAP_PROFILE=$rounds LD_PRELOAD=$LIBRARY ./churn $rounds; done
expect_equal "$(stat -c %s 100000)" "$(stat -c %s 1000)"

# Text goes straight to the call that the program made, unless it is asked not to.
hone show 100000 --top 1 --depth 2 >shown
expect_match shown '^      std::map<\.\.\.>::operator\[\]\(.{,40}\)  /'
expect_match shown '^      main  .*<stdin>:8'
hone show 100000 --top 1 --depth 1 --verbatim >shown
expect_match shown '^      std::__new_allocator<std::_Rb_tree_node<'

# The first release's format.
read_heap "$HERE/version-1.heap"
expect_equal "$(jq -c '[.allocations, .bytes, .unfreed_bytes]' heap.json)" '[2,18,0]'
