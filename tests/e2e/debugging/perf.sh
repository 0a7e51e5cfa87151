#!/usr/bin/env bash
# perf names the copies, walks the stack through them and finds their lines, whatever the size of .bss.
# plain-only
. "$(dirname "$0")/common.sh"

cat >app.c <<'END'
#include "part.h"
__attribute__((used)) static char zeros[ZEROS];
OPAQUE unsigned spin(unsigned x) { for (int i = 0; i < 3000; i++) x = x & 1 ? x * 3 + 1 : x / 2 + i; return x; }
OPAQUE unsigned middle(unsigned x) { HERE(); return spin(x) + 1; }
void exercise(bool is_test) { unsigned x = 0; for (int i = 0; i < (is_test ? 9000 : 200); i++) x += middle(x); printf("%u\n", x); }
END
gcc -O2 -g -DZEROS=8 -I"$PROGRAMS" app.c "$PROGRAMS/main.c" -o app
train app
optimize app --keep-calls

observe perf record -q -N -e cpu-clock:u -c 1000000 --call-graph dwarf,1024 -o perf.data ./app.fast test >actual
diff app.test actual
perf script -i perf.data -F ip,sym --no-inline | awk -v RS= '{ print $1, $2, $4, $6 }' >stacks
named=$(grep -c ' spin middle exercise$' stacks)
((named >= 10 && named * 10 >= $(wc -l <stacks) * 8)) || die "few samples are named: $(head stacks)"
# perf gives addresses in the file, where the copies come after all the original's code.
sampled=0x$(awk '$2 == "spin" { print $1; exit }' stacks)
((sampled > 0x$(objdump -h app.fast | awk '$2 == ".fini" { print $6 }'))) || die "$sampled is no copy"

export HOME=$PWD PERF_PAGER=cat
# expect_lines: most samples of app.fast are in spin, at its line.
expect_lines() {
  perf record -q -N -e cpu-clock:u -c 1000000 -o perf.data ./app.fast test &>/dev/null || true
  perf report --stdio --sort symbol,srcline --dsos app.fast 2>/dev/null | grep -E '^ +[0-9]' >listed
  expect_match <(head -1 listed) ' spin +app.c:3'
  expect_no_match listed zeros
  expect_match <(perf annotate --stdio -l --dsos app.fast 2>/dev/null) '[0-9] +app.c:3'
}

for flags in -DZEROS=2000000 '-DZEROS=900000000 -no-pie' '-DZEROS=40000000 -fuse-ld=lld -B/usr/lib/llvm-22/bin'; do
  echo "$flags"
  # shellcheck disable=SC2086
  gcc -O2 -g $flags -I"$PROGRAMS" app.c "$PROGRAMS/main.c" -o app
  train app
  if [[ $flags != *lld* ]]; then
    objcopy --only-keep-debug app app.debug
    objcopy --strip-all --add-gnu-debuglink=app.debug app app.original
  fi
  optimize app --keep-calls 2>/dev/null
  (($(stat -c %s app.fast) < 3000000)) || die "the file is padded by the size of .bss"
  expect_lines
  gdb -q -batch -nx -ex 'break spin' -ex run -ex backtrace ./app.fast >said 2>&1
  expect_match said '^#1 .* middle .* at app.c:4'
done
