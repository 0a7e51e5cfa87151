#!/usr/bin/env bash
# A counting program that cannot write its profile warns once, and runs on.
# plain-only
. "$(dirname "$0")/common.sh"

$CC -O2 -pthread "$PROGRAMS/life.c" -o app
hone instrument app -o app.counting >/dev/null
observe ./app fork >expected
mkdir folder
touch file

# warns_once PROFILE CAUSE [WRAPPER...]
warns_once() {
  HONE_PROFILE=$1 expect_output expected "${@:3}" ./app.counting fork
  expect_equal "$(wc -l <errors)" 1
  expect_match errors "^hone: .*$2"
}

warns_once file/profile 'directory|folder'
warns_once /proc/profile '/proc/profile'
warns_once profile 'large|size' prlimit --fsize=1000
chmod 755 . && chmod 555 folder
as_another=()
((EUID != 0)) || as_another=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
warns_once folder/profile '[Pp]ermission' "${as_another[@]}"
# The disk fills up under every call that takes space.
warns_once profile 'space' strace -f -qq -o /dev/null -e inject=fallocate,pwrite64,pwritev:error=ENOSPC
