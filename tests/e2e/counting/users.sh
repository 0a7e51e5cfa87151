#!/usr/bin/env bash
# Users share a profile folder, and a privileged program takes no path from the environment.
# plain-only
. "$(dirname "$0")/common.sh"
((EUID == 0)) || { echo "only root can act as other users" && exit 77; }
as() { setpriv --reuid="$1" --regid="$1" --clear-groups "${@:2}"; }
umask 022
chmod 755 .
mkdir -m 1777 pool default chosen

$CC -O2 "$PROGRAMS"/{call,work}.c -o app
hone instrument app -o counting --profile "$PWD/pool/%m.hraw" >/dev/null
for user in 1001 1002 1003 1002; do as $user ./counting fork 2>>errors; done
expect_equal "$(totals pool)$(<errors)" '8 8 0'
expect_equal "$(find pool -type f -printf '%U %f\n' | sed 's/ [0-9]*_/ /' | sort | xargs)" \
  '1001 0.hraw 1002 0-u1002.hraw 1003 0-u1003.hraw'

echo "a third user has taken the second name too"
taken=(pool/*-u1003.hraw)
chown 1001 "${taken[0]}"
as 1003 ./counting 2>errors
expect_equal "$(totals pool)$(<errors)" '9 9 0'

echo "a file with a fixed name gets no sibling, which readers would overlook"
HONE_PROFILE=pool/fixed as 1001 ./counting
HONE_PROFILE=pool/fixed as 1002 ./counting 2>errors
expect_match errors 'fixed: cannot write the profile: permission denied'

echo "LLVM's format"
clang-14 -w -O2 -fprofile-instr-generate -c "$PROGRAMS"/{call,work}.c
$CC call.o work.o -Wl,-u,__llvm_profile_runtime "$HONE_BUILD/lib/hone/$TARGET/libhone-profile.a" -o llvm
for user in 1001 1002; do LLVM_PROFILE_FILE=pool/%m.profraw as $user ./llvm 2>errors; done
files=(pool/*.profraw)
expect_equal "${#files[@]}$(<errors)" 2

# expect_ignores_environment PROGRAM: when it is set-id or has a capability, and only then.
expect_ignores_environment() {
  local privilege
  for privilege in true 'chmod u+s' 'chmod g+s' 'setcap cap_net_bind_service=ep'; do
    rm -rf privileged default/* chosen/*
    cp "$1" privileged
    $privilege privileged
    (cd default && as 1001 env HONE_PROFILE=../chosen/a LLVM_PROFILE_FILE=../chosen/b ../privileged)
    [[ $privilege == true ]] && written=chosen || written=default
    expect_equal "$1 $privilege $(find default chosen -type f | cut -d/ -f1)" "$1 $privilege $written"
  done
}

hone instrument app -o counting --profile "$PWD/default/%m" >/dev/null
expect_ignores_environment counting
expect_ignores_environment llvm
for compiler in "$CC -Wl,--no-as-needed" musl-gcc; do
  $compiler -O2 -fPIC -shared "$PROGRAMS/work.c" -o original.so
  hone instrument original.so -o libwork.so --profile "$PWD/default/%m" >/dev/null
  $compiler -O2 "$PROGRAMS/call.c" -L. -lwork -Wl,-rpath,"$PWD" -o linked
  expect_ignores_environment linked
done

echo "the runtimes that have a C library read variables only through secure_getenv"
find "$HONE_BUILD/lib" -name 'libhone-*.a' -exec nm -u {} + >imports 2>/dev/null
expect_match imports ' secure_getenv$'
expect_no_match imports ' getenv$'
