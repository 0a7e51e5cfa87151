#!/usr/bin/env bash
# Each form of instruction out of its range, with BTI on: see programs/reach.S.
# targets: aarch64
. "$(dirname "$0")/common.sh"

left_alone() { figure libpart.so '[.left_alone[] | select(.reason | test("reach")).name] | sort | join(" ")'; }
optimize_and_run() {
  optimize libpart.so --json --skip 'left_*' --max-growth 1000
  cp libpart.so.fast libpart.so
  expect_same libpart.so.test 100 ./linked test
}

echo "BTI is enforced here"
sed 's/^    hint 34.*//' "$OWN/functions.h" >functions.h
cp "$OWN/reach.S" unguarded.S
guarded_library "$PROGRAMS/by_hand.c" unguarded.S -DGAP=4
observe ./linked train >actual
expect_match actual '^status 132$'

echo "beyond 32 KiB and 1 MiB"
guarded_library "$PROGRAMS/by_hand.c" "$OWN/reach.S" -DGAP=4
check libpart.so linked
optimize_and_run
listing libpart.so.fast long_function >copy
expect_match copy 'tbz w0, #0, [0-9a-f]+;b '
expect_equal "$(left_alone)" ''
hot=$(address_of long_function libpart.so.fast) cold=$(address_of long_function.cold libpart.so.fast)
((cold - hot > 2 << 20)) || die "the cold block is near: $hot, $cold"
listing libpart.so.fast long_function.cold >copy
expect_match copy 'adrp x1, [^;]*;add x1, [^;]*;adrp x3, [^;]*;add x3, [^;]*;ldr x3, \[x3\]'

echo "beyond 128 MiB"
guarded_library "$PROGRAMS/by_hand.c" "$OWN/reach.S" -DGAP=$((200 << 20))
check libpart.so linked
optimize_and_run
listing libpart.so.fast hone_stubs >stubs
expect_match stubs 'br x17;'
expect_match stubs 'br x16;'
expect_match stubs 'ret x9;'
expect_equal "$(left_alone)" needs_all_registers
expect_equal "$(figure libpart.so '.hot_stubs > 5 and .cold_stubs >= 0')" true
hone instrument libpart.so.original --skip 'left_*' -o libpart.so --profile unused/%m >/dev/null
expect_same libpart.so.test 100 ./linked test

echo "where a guarded control stack forbids ret too, callers of code without a landing pad stay"
# Debian 12's linker does not know that property, which is bit 2.
note=$("$TOOL-objdump" -h libpart.so.original | awk '$2 == ".note.gnu.property" { print "0x" $6 }')
printf '\005' | dd of=libpart.so.original bs=1 seek=$((note + 24)) conv=notrunc status=none
optimize libpart.so --json --skip 'left_*' --max-growth 1000
listing libpart.so.fast hone_stubs >stubs
expect_no_match stubs 'ret'
expect_equal "$(left_alone)" 'calls needs_all_registers passes_x16 tail_calls'
cp libpart.so.fast libpart.so
expect_output libpart.so.test ./linked test
