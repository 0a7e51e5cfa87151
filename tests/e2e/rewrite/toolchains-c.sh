#!/usr/bin/env bash
# Each compiler with each linker, level of optimization and way of linking, in C.
# plain-only
. "$(dirname "$0")/common.sh"

while read -ra build; do
  check_build dispatch.c "${build[@]}"
  check_stripped
done <<'END'
gcc -O0 -fuse-ld=bfd -fno-pie -no-pie -fcf-protection
gcc -O1 -fuse-ld=gold -fno-plt
gcc -O2 -fuse-ld=gold -fno-pie -static
gcc -O2 -fuse-ld=lld -B/usr/lib/llvm-22/bin -fcf-protection -static-pie
gcc -O3 -fuse-ld=mold -flto
gcc -Os -fuse-ld=mold -fno-pie -no-pie -Wl,-z,noseparate-code
gcc -O2 -fuse-ld=bfd -mcmodel=medium -Wl,-z,noseparate-code,-z,norelro
clang-14 -O0 -fuse-ld=mold -static-pie
clang-14 -O2 -fuse-ld=gold -fno-pie -no-pie -ffunction-sections -Wl,--icf=safe,--gc-sections
clang-22 -O1 -fuse-ld=bfd -fcf-protection -fno-plt
clang-22 -O2 -fuse-ld=lld -flto=thin -Wl,--emit-relocs
clang-22 -O3 -fuse-ld=lld -flto -fno-pie -static
musl-gcc -O2
musl-gcc -O2 -static
musl-gcc -O1 -fno-pie -no-pie -fcf-protection
END
