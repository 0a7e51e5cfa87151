#!/usr/bin/env bash
# Binaries that are given one profile file each keep their counts.
. "$(dirname "$0")/common.sh"

"$CC" -O2 -w -fPIC -shared "$PROGRAMS/dispatch.c" -o libpart.so
"$CC" -O2 "$PROGRAMS/main.c" -L. -lpart -o app
"$CC" -O1 "$PROGRAMS/main.c" -L. -lpart -o other
mkdir counting profiles
for file in app other libpart.so; do
  llvm-bolt $file --instrument --instrumentation-file="$PWD/profiles/p.fdata" -o counting/$file >/dev/null
done
processes() { hone optimize "$1" -p profiles/p.fdata -o fast --json | jq .processes; }

for _ in 1 2; do LD_LIBRARY_PATH=counting counting/app >/dev/null 2>>notes; done
expect_equal "$(echo profiles/*)" 'profiles/p.fdata profiles/p.fdata.libpart.so'
expect_equal "$(processes app) $(processes libpart.so)" '2 2'
for program in other app other; do LD_LIBRARY_PATH=counting counting/$program >/dev/null 2>>notes; done
expect_equal "$(processes app) $(processes other) $(processes libpart.so)" '3 2 5'
expect_no_match notes hone
