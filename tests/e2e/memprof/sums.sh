#!/usr/bin/env bash
# Heap profiles add up in any form, beside counters too; show and diff name their contexts.
# threads
. "$(dirname "$0")/common.sh"
SMALL=_ZN6shapes5smallEv

build 22 app
collect 2.raw ./app 2
collect 5.raw ./app 5
cat 2.raw 5.raw >dumps.raw
merge 2.raw 5.raw --binary app -o 7.memprof
expect_allocations 7.memprof $SMALL 7
expect_allocations dumps.raw $SMALL 7 --binary app

merge 2.raw --binary app -o 2.memprof
llvm-profdata-22 merge 5.raw --profiled-binary app -o 5.memprof
for second in 5.raw 5.memprof; do
  merge 2.memprof "$second" --binary app -o sum.memprof
  diff <(records 7.memprof) <(records sum.memprof)
done
hone profdata merge --weighted-input=3,2.raw 5.memprof --profiled-binary app -o sum.memprof
expect_allocations sum.memprof $SMALL 11 --binary app

printf ':ir\ncounted\n1\n1\n40\n' >counters.txt
merge counters.txt 2.memprof -o both.profdata
merge both.profdata both.profdata -o twice.profdata
llvm-profdata-22 show --counts --all-functions twice.profdata >shown
expect_match shown 'Block counts: \[80\]'
merge 2.raw 2.raw --binary app -o 4.memprof
diff <(records 4.memprof) <(records twice.profdata)

# A merged file names its frames without the binary; LLVM's has only hashes.
hone show 7.memprof --top 1 >shown
expect_match shown '^ 1\. 28\.0 KiB in 7 allocations'
expect_match shown 'make<char>\(int\)  .*app\.cpp:9:[0-9]+  \(inlined\)$'
expect_match shown '^ +shapes::large\(\)  .*app\.cpp:14:[0-9]+$'
hone show 5.memprof >shown 2>notes
expect_match notes 'only the hashes of names.*--binary'
hone show 5.memprof --binary app >shown
expect_match shown '^ +shapes::large\(\)  .*app\.cpp:14:[0-9]+$'

hone diff 2.memprof 7.memprof --top 1 >shown
expect_match shown '^ 1\. \+20\.0 KiB: from 8\.0 KiB in 2 allocations to 28\.0 KiB in 7 allocations'
expect_match shown 'shapes::large'
expect_equal "$(hone diff --json 2.raw 2.memprof --binary app | jq .differing_contexts)" 0

# With no least lifetime, whatever was never touched is cold.
hone show --json --all --cold-lifetime 0 7.memprof >shown.json
classes() { jq -r --arg name "$1" '.contexts[] | select(any(.frames[]; .symbol == $name)).class' shown.json; }
expect_equal "$(classes _ZN6shapes5largeEv), $(classes $SMALL)" "cold, not cold"
expect_equal "$(hone show --json 7.memprof | jq .cold_context_count)" 0

# The first release's trailer of names.
expect_allocations "$HERE/trailer-version-1.memprof" $SMALL 2
expect_equal "$(jq -r '.contexts[0].frames[0] | "\(.file):\(.line)"' shown.json)" ./app.cpp:9
