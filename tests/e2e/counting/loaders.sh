#!/usr/bin/env bash
# A library is counted whichever of its initializers the loader calls. musl ignores DT_INIT on
# AArch64; here that entry is removed, and glibc loads the library.
# targets: x86_64 aarch64
# plain-only
. "$(dirname "$0")/common.sh"

remove_dt_init() {
  local start index
  read -r start index < <("$TOOL-readelf" -d "$1" |
    awk '/^Dynamic section/ { start = $5 } /^ 0x/ { if (/\(INIT\)/) print start, n + 0; n++ }') || return 0
  # DT_DEBUG, which means nothing in a library
  printf '\x15' | dd of="$1" bs=1 seek=$((start + 16 * index)) conv=notrunc status=none
}

echo '__attribute__((constructor)) static void first(void) { __asm__("nop"); }' >static.c
echo '__attribute__((constructor)) void first(void) { __asm__("nop"); }' >exported.c
: >none.c
for constructor in static exported none; do
  echo "constructor: $constructor"
  $CC -O2 -fPIC -shared -nostdlib -Wl,-z,separate-code "$PROGRAMS/work.c" $constructor.c -o libwork.so
  $CC -O2 "$PROGRAMS/call.c" -L. -lwork -Wl,-rpath,"$PWD" -o app
  count libwork.so
  remove_dt_init libwork.so.counting
  compare libwork.so ./app fork
  expect_equal "$(totals profile/libwork.so)" '2 2 0'
done

[[ $TARGET == "$(uname -m)" ]] || exit 0
echo "a thread that unmaps its own stack"
musl-gcc -O2 -static "$PROGRAMS"/{detached,work}.c -o app
count app
compare app ./app
expect_equal "$(totals profile/app)" '1 1 0'
