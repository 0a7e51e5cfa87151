#!/usr/bin/env bash
# Calls that do not go through the exported malloc are counted once, with their callers.
# targets: x86_64 aarch64
# plain-only
. "$(dirname "$0")/common.sh"
build=(-O1 -g -w -fno-builtin -fno-optimize-sibling-calls)

expect_interfaces() {
  record profile 0 ./interfaces
  expect_site own_to_standard allocations=101 bytes=1800 peak_bytes=1800 unfreed=1 unfreed_bytes=1000
  expect_site standard_to_own allocations=102 bytes=1810 unfreed=1 unfreed_bytes=1000
  expect_equal "$(jq -c .warnings heap.json)" '[]'
}

expect_deep() {
  record profile 0 ./deep "$@"
  expect_site main allocations=1 unfreed=0
  expect_site in_constructor unfreed_bytes=300
  expect_site exchange allocations=3 bytes=628 unfreed_bytes=499
}

$CC "${build[@]}" -o interfaces "$PROGRAMS/interfaces.c"
expect_interfaces
$CC "${build[@]}" -o deep "$PROGRAMS/deep.c"
$CC "${build[@]}" -DLIBRARY -shared -fPIC -o lazy.so "$PROGRAMS/deep.c"
$CC "${build[@]}" -DLIBRARY -shared -fPIC -fno-plt -o eager.so "$PROGRAMS/deep.c"
expect_deep ./lazy.so
expect_deep ./eager.so now
[[ ${#RUN[@]} == 0 ]] || exit 0

for allocator in 'JEMALLOC -l:libjemalloc.so.2' 'TCMALLOC -l:libtcmalloc_minimal.so.4' 'MIMALLOC -lmimalloc'; do
  read -r name library <<<"$allocator"
  for binding in -Wl,-z,lazy -Wl,-z,now; do
    $CC "${build[@]}" "-D$name" "$binding" -o interfaces "$PROGRAMS/interfaces.c" "$library"
    expect_interfaces
  done
done
expect_site in_heap allocations=101 bytes=1800 unfreed=1 unfreed_bytes=1000

# With access counts, the program's blocks lie inside the allocator's.
for variant in -DLIBC '-DJEMALLOC -l:libjemalloc.so.2'; do
  # shellcheck disable=SC2086
  clang-22 "${build[@]}" -fmemory-profile -o interfaces "$PROGRAMS/interfaces.c" "${FLAGS[@]}" $variant
  expect_interfaces
done
clang-22 "${build[@]}" -fmemory-profile -o deep "$PROGRAMS/deep.c" "${FLAGS[@]}"
expect_deep ./lazy.so

# A library that wraps malloc, and finds libc's only at its first call.
$CC "${build[@]}" -shared -fPIC -o wrapper.so -xc - <<'END'
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
void *malloc(size_t size) { return ((void *(*)(size_t))dlsym(RTLD_NEXT, "malloc"))(size); }
END
$CC "${build[@]}" -o interfaces "$PROGRAMS/interfaces.c" -Wl,--no-as-needed ./wrapper.so
expect_interfaces
