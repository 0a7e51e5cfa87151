#!/usr/bin/env bash
# plain-only
# A program from any linker can load an allocator, and still finds its own libraries.
. "$(dirname "$0")/common.sh"
mkdir own
gcc -shared -fPIC -xc - -o own/libown.so <<<'int own(void) { return 0; }'
$CC -O1 -fno-builtin -fPIE '-DHAZARD=int own(void); own()' -c "$PROGRAMS/scored.c"

while read -ra flags; do
  clang-22 scored.o -Lown -lown "-Wl,-rpath,$PWD/own" "${flags[@]}" -o app
  choose app '10 crash 12 crash'
  expect_equal "$(./app.fast)" mimalloc
done <<'END'
-fuse-ld=bfd -no-pie -Wl,--disable-new-dtags
-fuse-ld=gold -Wl,-z,now
-fuse-ld=lld
-fuse-ld=lld -no-pie
END

# lld leaves no spare entries, and this program has too few that the loader can do without.
clang-22 -fuse-ld=lld -no-pie -fno-builtin "$PROGRAMS/scored.c" -o full
choose full '10 11 12 13'
expect_match result '^Hazard     no other allocator for .*full: its dynamic section has no room'
expect_equal "$(./full.fast)" glibc
