#!/usr/bin/env bash
# Access counts are exact, in reused blocks too, after an exit, a kill and a fork.
# plain-only
. "$(dirname "$0")/common.sh"

build() { "clang-$1" -O1 -g -fno-builtin-malloc -fno-builtin-free -fno-builtin-strlen \
  -fno-optimize-sibling-calls -fmemory-profile "${@:2}" -o accesses "$PROGRAMS/accesses.c" "${FLAGS[@]}"; }

expect_usual() {
  expect_site busy allocations=100 accesses=20000
  expect_site reused allocations=100 accesses=0
  expect_site neighbour accesses=0
  expect_site kept accesses=100 unfreed=1
  expect_site spanning accesses=80
  expect_site copied accesses=101 unfreed=1
  expect_site small accesses=3 unfreed=0
  expect_site moved accesses=5 bytes=5000
}

for version in 14 19 22; do
  build "$version"
  record profile 137 ./accesses kill
  expect_usual
done
record profile 0 ./accesses fork
expect_usual
expect_site in_child accesses=10

# Without hone heap, the profile has the name that LLVM's runtime gives it.
{ ./accesses kill; } 2>/dev/null || true
read_heap memprof.profraw.*
expect_usual
MEMPROF_OPTIONS=print_text=0:log_path=logs/run ./accesses
read_heap logs/run.*
expect_usual

for option in -memprof-use-callbacks -memprof-histogram; do
  build 22 -mllvm "$option"
  record profile 137 ./accesses kill
  expect_usual
done
