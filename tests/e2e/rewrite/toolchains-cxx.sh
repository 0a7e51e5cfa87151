#!/usr/bin/env bash
# Each compiler's exception tables, with each linker and each C++ runtime.
# plain-only
. "$(dirname "$0")/common.sh"

while read -ra build; do
  check_build exceptions.cc "${build[@]}"
  check_stripped
done <<'END'
g++ -O0 -fuse-ld=gold -fno-pie -no-pie
g++ -O3 -fuse-ld=mold -flto -fcf-protection -fno-plt
g++ -O1 -fuse-ld=lld -B/usr/lib/llvm-22/bin -static-pie
g++ -Os -fuse-ld=gold -static
clang++-22 -std=c++17 -O2 -fuse-ld=lld -flto
clang++-22 -std=c++17 -O2 -fuse-ld=bfd -fno-pie -no-pie
clang++-14 -std=c++17 -O2 -fuse-ld=mold -stdlib=libc++
clang++-14 -std=c++17 -O1 -fuse-ld=bfd -stdlib=libc++ -fno-pie -no-pie -static-libstdc++ --rtlib=compiler-rt --unwindlib=libunwind
END

echo "landing pads in another part of the function, which stay in the original"
counted_share=1 trained_share=1 untrained_share=1
for linking in -pie '-fno-pie -no-pie'; do
  # shellcheck disable=SC2086
  check_build exceptions.cc clang++-22 -std=c++17 -O2 $linking -fbasic-block-sections=all
  check_stripped
done
