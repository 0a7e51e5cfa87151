#!/usr/bin/env bash
# Counts, bytes and stacks are exact without frame pointers, however the process ends.
# targets: x86_64 aarch64
. "$(dirname "$0")/common.sh"
build=(-O2 -g -w -fno-builtin -fomit-frame-pointer -fno-optimize-sibling-calls)
[[ $TARGET != aarch64 ]] || build+=(-mbranch-protection=standard)
$CC "${build[@]}" -o sites "$PROGRAMS/sites.c"

# expect_usual RUNS: the figures of that many runs.
expect_usual() {
  expect_site leaked "allocations=$1" "bytes=$(($1 * 1000))" "unfreed=$1" "unfreed_bytes=$(($1 * 1000))"
  expect_site piled "allocations=$(($1 * 101))" "bytes=$(($1 * 5050))" "short_lived=$1" unfreed=0
  expect_site grown "allocations=$(($1 * 100))" "bytes=$(($1 * 505000))" unfreed=0
  expect_site aligned "allocations=$(($1 * 5))" "bytes=$(($1 * 300))" unfreed=0
}

record profile 3 ./sites sleep
expect_usual 1
expect_site temporary allocations=100 bytes=2400 peak_bytes=24 short_lived=100 unfreed=0 contexts=1
expect_site piled peak_bytes=5050
expect_site in_coroutine bytes=5
expect_site in_handler bytes=6
expect_stack innermost variable realigned large main
expect_processes 1 0
jq -e '.contexts[] | select(.frames[0].symbol == "slept") | .total_lifetime_ms >= 49' heap.json >/dev/null

record profile 137 ./sites kill
expect_usual 1
expect_processes 1 1

forks=(fork)
[[ ${#RUN[@]} != 0 ]] || forks+=(raw-fork) # QEMU does not wipe memory on fork
for way in "${forks[@]}"; do
  record profile 3 ./sites "$way"
  expect_usual 1
  expect_site temporary allocations=200
  expect_site in_child allocations=1 unfreed_bytes=77
  expect_processes 2 1
done

for name in first second; do
  $CC "${build[@]}" -shared -fPIC -DNAME=$name -DFRAME=$((${#name} * 100)) -o $name.so "$PROGRAMS/library.c"
done
record profile 3 ./sites libraries ./first.so ./second.so ./first.so ./second.so ./first.so
expect_site first allocations=3 bytes=1500
expect_site second allocations=2 bytes=1200
expect_stack second entry main

$CC "${build[@]}" -o liar "$PROGRAMS/liar.c"
record profile 0 ./liar
expect_site honest allocations=2

$CXX -O0 -g -std=c++17 -w -o operators "$PROGRAMS/operators.cpp"
record profile 0 ./operators
expect_site forms allocations=5 bytes=406 unfreed=0

# QEMU neither runs a guest's exec nor forks safely beside threads.
[[ ${#RUN[@]} == 0 ]] || exit 0

record profile 3 ./sites threads
expect_site in_thread allocations=80000 bytes=3200000 unfreed=64
expect_site in_child allocations=10
expect_processes 11 0

record profile 3 ./sites exec
expect_usual 2
expect_processes 1 0

# A program's own operator new, a C++ library in a C program, and an allocator with its own.
$CXX -O0 -g -std=c++17 -w -DREPLACE -o replaced "$PROGRAMS/operators.cpp"
record profile 0 ./replaced
$CXX -O0 -g -std=c++17 -w -shared -fPIC -o operators.so "$PROGRAMS/operators.cpp"
record profile 3 ./sites libraries ./operators.so
expect_site forms allocations=5 bytes=406 unfreed=0
$CXX -O0 -g -std=c++17 -w -o other "$PROGRAMS/operators.cpp" -l:libjemalloc.so.2
record profile 0 ./other
expect_site forms allocations=5 bytes=406 unfreed=0
$CC "${build[@]}" -DJEMALLOC -o other "$PROGRAMS/sites.c" -l:libjemalloc.so.2
record profile 3 ./other
expect_usual 1
