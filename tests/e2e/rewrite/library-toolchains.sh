#!/usr/bin/env bash
# Libraries from the other linkers, and for musl.
# plain-only
. "$(dirname "$0")/common.sh"

while read -ra build; do
  echo "${build[*]}"
  "${build[@]}" -w -fPIC -shared "$PROGRAMS/dispatch.c" -o libpart.so
  "${build[0]}" "$PROGRAMS/loader.c" -Wl,-rpath,"$PWD" -o loader
  check libpart.so loader
done <<'END'
gcc -O2 -fuse-ld=gold -Wl,-Bsymbolic
gcc -O2 -fuse-ld=mold -fno-plt -s
clang-22 -O2 -fuse-ld=lld -nostartfiles
musl-gcc -O2
END
