#!/usr/bin/env bash
# A counting copy survives the truncation of its profile, and the program's own use of SIGBUS is as
# in the original.
# targets: x86_64 aarch64
# plain-only
. "$(dirname "$0")/common.sh"

# steps 'FILE...' STATUS STEP...
steps() {
  echo "${*:3}"
  compare "$1" ./app "${@:3}"
  expect_match expected "^status $2$"
}

for linking in -Wl,-z,lazy -Wl,-z,now '-static -DSTATIC'; do
  # shellcheck disable=SC2086
  $CC -O2 -w -pthread $linking "$PROGRAMS"/{bus,work}.c -o app
  count app
  steps app 0 look cut look
  expect_match errors '^hone: .*hraw: the profile was truncated while in use; this run is not counted$'
  steps app 0 simple look shorten fault raise look
  steps app 0 detailed vfork look threads fault ignore look raise
  steps app 0 simple default fork cut
  steps app 135 cut fault
  steps app 135 raise
done

echo "a child that is forked after the truncation is counted"
steps app 0 cut fork
expect_equal "$(totals profile/app/*.hraw)" '1 1 0'

echo "libraries, unloaded in any order"
$CC -O2 -w -pthread "$PROGRAMS"/{bus,work}.c -o app
$CC -O2 -fPIC -shared "$PROGRAMS/work.c" -o lib0.so
$CC -O1 -fPIC -shared "$PROGRAMS/work.c" -o lib1.so
count app lib0.so lib1.so
steps 'lib0.so lib1.so' 0 detailed open0 open1 close0 cut call1 fault close1 fault open0 cut call0
steps 'lib0.so lib1.so' 135 open0 close0 fault
steps 'app lib0.so lib1.so' 0 open0 simple open1 look cut call0 call1 close1 fault
