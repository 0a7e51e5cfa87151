#!/usr/bin/env bash
# What linkers add: long branches, and the workaround for erratum 843419.
# targets: aarch64
. "$(dirname "$0")/common.sh"

echo "SECTIONS { .far 0x10000000 : { *(.far) } } INSERT AFTER .bss;" >far.ld
for linker in -fuse-ld=bfd --ld-path=/usr/lib/llvm-22/bin/ld.lld; do
  echo "$linker"
  clang-14 --target=aarch64-linux-gnu "$linker" -O2 "$PROGRAMS"/{by_hand.c,main.c} "$OWN/veneers.S" \
    -Wl,--fix-cortex-a53-843419,-T,far.ld -o app
  "$TOOL-nm" app >symbols
  expect_match symbols 843419
  expect_match symbols 'far_function_veneer|Thunk_far_function'
  check app
  "$TOOL-strip" app
  check app
done

echo "the copy goes on after the workaround"
clang-14 --target=aarch64-linux-gnu "$linker" -O2 "$PROGRAMS"/{by_hand.c,main.c} "$OWN/veneers.S" \
  -Wl,--fix-cortex-a53-843419 -o app
check app
expect_match <(listing app.fast erratum) 'add w0, w0, #0x3;'
