#!/usr/bin/env bash
# Inlined and promoted calls keep results, exceptions and the depth of backtraces.
. "$(dirname "$0")/common.sh"

for linking in -pie -no-pie; do
  $CC -O2 -c "$PROGRAMS/main.c"
  $CXX -O2 -w -fnon-call-exceptions -fcf-protection $linking "$PROGRAMS/inlining.cc" main.o -o app
  check app
  objdump -d --no-show-raw-insn -j .hone.text app.fast | sed -n '/<work>:/,/^$/p' >work
  expect_no_match work 'call.*<(nothing|wrapper|early_exit|loads|twice)>'
  optimize app --json
  jq -e '.after.calls < .before.calls * 0.7 and .after.indirect_calls < .before.indirect_calls / 10' app.report
  optimize app --json --keep-calls
  jq -e '.after.calls == .before.calls' app.report
done

echo "a call that returns to a branch marker"
cat >marked.c <<'END'
#include "part.h"
static int next(int x) { return x + 1; }
static int (*volatile callee)(int) __attribute__((indirect_return)) = (void *)next;
void exercise(bool is_test)
{
    volatile int sum = 0;
    for (volatile int i = 0; i < 2000; i++)
        sum += callee(i);
    HERE();
    printf("%d\n", sum);
}
END
$CC -O2 -w -fcf-protection -I"$PROGRAMS" marked.c main.o -o app
check app

# The library's calls to itself go through the PLT.
echo 'int leaf(int x) { return x - 77; }' >interposer.c
for flags in -Wl,-z,lazy -fuse-ld=lld -Wl,-z,now,-z,ibtplt; do
  echo "$flags"
  $CXX -O2 -w -fnon-call-exceptions -fPIC -shared -B/usr/lib/llvm-22/bin $flags \
    "$PROGRAMS/inlining.cc" -o libpart.so
  $CXX main.o -L. -lpart -Wl,-rpath,"$PWD" -o linked
  $CC main.o interposer.c -rdynamic -L. -lpart -Wl,-rpath,"$PWD" -o interposing
  observe ./interposing test >expected
  check libpart.so linked
  ! cmp -s expected libpart.so.test || die "nothing was interposed"
  optimize libpart.so --json
  jq -e '.after.calls < .before.calls * 0.7' libpart.so.report
  cp libpart.so.fast libpart.so
  expect_same expected 50 ./interposing test
done

echo "calls that never reach a copy do not count as optimized"
$CC -O2 -w "$PROGRAMS/called_back.c" main.o -o app
train app
optimize app --json
jq -e '.optimized_percent < 20 and ([.left_alone[] | select(.reason | test("pointers")).name] == ["compare"])' app.report

echo "each call from the C library passes the patch at the entry, and then the one at a label"
$CC -O2 -w "$PROGRAMS/cold_label.c" main.o -o app
train app
optimize app --json
jq -e '.after.patch_jumps | . >= 2000 and . < 2010' app.report
