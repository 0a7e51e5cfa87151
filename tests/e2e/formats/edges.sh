#!/usr/bin/env bash
# Every released version of hone's edge profiles and address map still opens. Never change a sample:
# add one. They come from two runs of a program whose main calls even and odd in turn, 1,001 times.
. "$(dirname "$0")/../common.sh"

cp "$HERE"/samples/* .
gunzip ./*.gz

for profile in raw-*.hraw merged-*.hprof; do
  hone show "$profile" --json >shown
  expect_equal "$(jq -c '[.processes, .unfinished, .edges, (.functions[] | [.name, .calls, .instructions])]' shown)" \
    '[2,0,11,["main",2,18046],["even",1002,5010],["odd",1000,2000],["_start",2,22]]'
  hone optimize program -p "$profile" -o fast --json >report
  expect_equal "$(jq .before.indirect_calls report)" 2004
done

hone merge raw-1.hraw merged-1.hprof -o both.hprof
expect_equal "$(hone show both.hprof --json | jq '.functions[0].calls')" 4
expect_equal "$(hone diff raw-1.hraw both.hprof --json | jq '.overlap_percent | round')" 100
expect_equal "$(hone map map-1 5000 0x5010 1040 | xargs)" '0x1180 0x1170 0x1040'

# Stored signatures still equal those that hone computes. A changed byte of _init makes another build.
cp program rebuilt
printf '\20' | dd of=rebuilt bs=1 seek=$((0x1003)) conv=notrunc status=none
expect_equal "$(hone optimize rebuilt -p merged-2.hprof --stale -o fast --json | jq .stale.exact_percent)" 100

# A later version is refused by name, not misread.
printf '\3' | dd of=merged-1.hprof bs=1 seek=8 conv=notrunc status=none
expect_failure 1 'version 3' hone show merged-1.hprof
printf '\2' | dd of=raw-1.hraw bs=1 seek=72 conv=notrunc status=none
expect_failure 1 'version 1\.2' hone show raw-1.hraw
