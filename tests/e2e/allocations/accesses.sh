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

# The rest of <sanitizer/memprof_interface.h>, used to keep a profile of each round.
clang-22 -O1 -g -fno-builtin -fmemory-profile -o rounds -xc - -xnone "${FLAGS[@]}" <<'END'
#include <sanitizer/memprof_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
const char *__memprof_default_options(void) { return "print_text=0:log_path=own"; }
int main(void)
{
    char name[32];
    sprintf(name, "own.%d", getpid());
    __sanitizer_unaligned_store32((char *)malloc(64) + 1, 7);
    if (__memprof_profile_dump() || rename(name, "first-round"))
        return 1;
    __memprof_profile_reset();
    for (int i = 0; i < 5000; i++)
        malloc(1);
    __memprof_print_accumulated_stats();
}
END
./rounds 2>stats
expect_match stats '^hone: 5001 allocations of 5064 bytes'
read_heap own.*
expect_site main allocations=5001 accesses=1
