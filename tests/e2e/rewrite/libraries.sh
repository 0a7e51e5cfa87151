#!/usr/bin/env bash
# Shared libraries, linked and opened at run time.
# targets: x86_64 aarch64
# sanitized-targets: x86_64
. "$(dirname "$0")/common.sh"

$CC "$PROGRAMS/loader.c" -Wl,-rpath,"$PWD" -o loader
for source in dispatch.c relocations.c exceptions.cc; do
  echo $source
  $CC -O2 -w -fPIC -shared "$PROGRAMS/$source" -lstdc++ -o libpart.so
  $CC "$PROGRAMS/main.c" -L. -lpart -Wl,-rpath,"$PWD" -o linked
  check libpart.so linked
  "$TOOL-strip" libpart.so
  check libpart.so loader
done

echo "a library's own calls can still be interposed"
$CC -O2 -w -fPIC -shared "$PROGRAMS/relocations.c" -o libpart.so
train libpart.so linked
optimize libpart.so
echo 'unsigned in_next(unsigned x) { return x + 1; }' >interposer.c
$CC "$PROGRAMS/main.c" interposer.c -rdynamic -L. -lpart -Wl,-rpath,"$PWD" -o interposing
observe ./interposing test >expected
! cmp -s expected libpart.so.test || die "nothing was interposed"
cp libpart.so.fast libpart.so
expect_same expected 50 ./interposing test
