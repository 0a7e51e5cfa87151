#!/usr/bin/env bash
# With no {}, the command finds the binary under test at its own path. Where the system forbids
# that, as most containers do, hone says so and the way that it points to works.
. "$(dirname "$0")/common.sh"

gcc -O1 -w -fPIC -shared "$PROGRAMS/dispatch.c" -o libpart.so.1
ln -s libpart.so.1 libpart.so
gcc "$PROGRAMS/main.c" -L. -lpart -Wl,-rpath,"$PWD" -o linked
observe ./linked test >expected
cksum app libpart.so.1 >before

if can_mount; then
  tune app -o app.fast --runs 1 -- sh -c './version app >>log; ./app train'
  expect_equal "$(xargs <log)" "original instrumented tuned original tuned"
  expect_same expected 95 ./app.fast test
  tune libpart.so -o libpart.fast --runs 0 -- ./linked train
  LD_PRELOAD=./libpart.fast expect_same expected 95 ./linked test
  refused 'never ran it' app -- ./linked train
fi

# LeakSanitizer does not work under strace.
ASAN_OPTIONS=detect_leaks=0 expect_failure 1 'forbids.*mount namespace' \
  strace -f -qq -o /dev/null -e inject=unshare:error=EPERM hone tune app -o out -- ./app train
expect_match failure.err 'write \{\}'
# LD_PRELOAD takes no path with a space in it.
TMPDIR=$WORK hone tune libpart.so -o preloaded.fast --runs 0 -- env LD_PRELOAD={} ./linked train >/dev/null
LD_PRELOAD=./preloaded.fast expect_same expected 95 ./linked test
cksum app libpart.so.1 | diff before -
