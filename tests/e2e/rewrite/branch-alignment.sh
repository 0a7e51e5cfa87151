#!/usr/bin/env bash
# --align-branches keeps hot branches off 32-byte boundaries, and tune chooses it by the processor.
# targets: x86_64
# plain-only: qemu cannot run a sanitized command
. "$(dirname "$0")/common.sh"

# at_boundaries FILE: how many branches in the copies of ./app's hot functions reach a boundary,
# with the comparison before them.
at_boundaries() {
  objdump -d --insn-width=16 -j .hone.text "$1" | sed -n '/<step_[0-9]*>:/,/^$/p' | python3 -c '
import sys
count, before = 0, None
for fields in (line.split("\t") for line in sys.stdin if line.count("\t") == 2):
    start, name = int(fields[0].strip(" :"), 16), fields[2].split()[0]
    end = start + len(fields[1].split())
    if name.startswith(("j", "call", "ret")):
        first = before if before and name.startswith("j") and name != "jmp" else start
        count += first // 32 != end // 32
    before = start if name.startswith(("cmp", "test")) else None
print(count)'
}

{
  echo '#include "part.h"'
  echo 'OPAQUE unsigned step_0(unsigned x) { return x + 1; }'
  for i in $(seq 24); do
    echo "OPAQUE unsigned step_$i(unsigned x) { __asm__ volatile(\".rept $i; cld; .endr\");"
    echo "  return (x & 1 << $i % 3 ? step_$((i - 1))(x * 3) : step_$((i - 1))(x + $i) ^ 5) + 7; }"
  done
  echo 'void exercise(bool is_test) { unsigned sum = 0; uint32_t seed = is_test;'
  echo '  for (int i = 0; i < 200000; i++) sum += step_24(next_random(&seed));'
  printf '%s\n' '  HERE(); printf("%u\n", sum); }'
} >steps.c
$CC -O2 -w -I"$PROGRAMS" steps.c "$PROGRAMS/main.c" -o app
train app
optimize app --keep-calls
(($(at_boundaries app.fast) > 5)) || die "the program has too few branches at boundaries"
optimize app --keep-calls --align-branches on
expect_equal "$(at_boundaries app.fast)" 0
expect_same app.test 99 ./app.fast test

# tune_on PROCESSOR OPTION...: whether hone, when it runs on that model, aligns the branches.
tune_on() {
  qemu-x86_64 -cpu "$1" "$HONE_BUILD/hone" tune ./app -o tuned --runs 0 --keep-calls "${@:2}" -- {} train &>tune.out
  (($(at_boundaries tuned) == 0)) && echo aligned || echo plain
}
expect_equal "$(tune_on Skylake-Client)" aligned
expect_equal "$(tune_on Cascadelake-Server)" aligned
expect_equal "$(tune_on Cascadelake-Server --align-branches off)" plain
expect_equal "$(tune_on Icelake-Server)" plain
expect_equal "$(tune_on EPYC)" plain
