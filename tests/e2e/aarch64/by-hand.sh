#!/usr/bin/env bash
# Hand-written assembly, with BTI on: see programs/by_hand.S.
# targets: aarch64
. "$(dirname "$0")/common.sh"

guarded_library "$PROGRAMS/by_hand.c" "$OWN/by_hand.S"
check libpart.so linked
for seed in 1 2 3; do
  optimize libpart.so --shuffle $seed
  cp libpart.so.fast libpart.so
  expect_output libpart.so.test ./linked test
done

echo "each table's copy has words, and leads to the copies"
optimize libpart.so
for name in {gcc,clang}_{bytes,halves,words} over_{index,base,neither} unbounded; do
  listing libpart.so.fast "$name" >copy
  expect_match copy 'adrp [^;]*;add [^;]*;ldrsw '
done

echo "nothing is stored between an exclusive load and its store"
hone instrument libpart.so.original --atomic -o libpart.so --profile atomic/%m >/dev/null
expect_same libpart.so.test 100 ./linked test
listing libpart.so.counting exclusive >copy
expect_match copy 'ldaxr .*stlxr '
expect_no_match copy 'ldaxr .*(stp|str) .*stlxr '
# A stub would hide a counter on a taken branch.
expect_equal "$(grep -o 'ldaxr .*stlxr' copy | grep -Eo '(tbz|b) [^;]*' | wc -l)" 2

echo "without symbols, mapping symbols included"
"$TOOL-strip" libpart.so.original -o libpart.so
check libpart.so linked

echo "at a fixed address"
check_build by_hand.c "$CC" -O2 -fno-pie -static "$OWN/by_hand.S"

echo "no adrp of the program's lands where the Cortex-A53 could get it wrong"
"$TOOL-objdump" -d -j .hone.text --no-show-raw-insn app.counting | grep -A1 -E 'ff[8c]:\sadrp' >page-ends
expect_match page-ends adrp
expect_no_match page-ends 'ff[8c]:\sadrp\sx([0-9]|1[0-5]|1[89]|2.),'

echo "a mapping symbol overrules a function's"
cat >table.S <<'END'
#include "functions.h"
    first_case
case reads_table
    adr x1, table
    and x0, x0, 1
    ldr w0, [x1, x0, lsl 2]
    ret
end reads_table
function table
    .word 0x11000400, 0xd65f03c0
end table
    last_case
END
check_build by_hand.c "$CC" -O2 -I"$OWN" table.S
