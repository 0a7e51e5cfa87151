#!/usr/bin/env bash
# Compilers, linkers, code models and sizes of page.
# targets: aarch64
# plain-only
. "$(dirname "$0")/common.sh"

gcc=$CC
clang="--target=aarch64-linux-gnu --ld-path=/usr/lib/llvm-22/bin/ld.lld"
while read -r page build; do
  export QEMU_PAGESIZE=$page
  # shellcheck disable=SC2086
  check_build $build
  check_stripped
done <<END
4096 dispatch.c $gcc -O0 -Wl,-z,max-page-size=4096
16384 dispatch.c $gcc -O2 -mcmodel=tiny -fno-pie -no-pie -Wl,-z,max-page-size=16384
65536 dispatch.c $gcc -Os -static-pie -mbranch-protection=standard
65536 dispatch.c $gcc -O2 -fno-pie -no-pie -fuse-ld=gold
4096 dispatch.c clang-14 $clang -O0 -Wl,-z,max-page-size=4096
16384 exceptions.cc clang-14 $clang -O2 -mcmodel=large -fno-pie -no-pie -lstdc++
16384 dispatch.c clang-22 $clang -Oz -Wl,-z,max-page-size=16384
65536 dispatch.c clang-22 $clang -O3 -march=armv9-a -mbranch-protection=standard -fno-pie -static
4096 exceptions.cc clang-22 $clang -O2 -lstdc++ -Wl,-z,pack-relative-relocs
END
