#!/usr/bin/env bash
# RELR, with pointers at odd offsets and an image that does not start at zero.
. "$(dirname "$0")/common.sh"

check_packed() {
  check_build "$@"
  readelf -d app >dynamic
  expect_match dynamic RELR
}

check_packed relocations.c gcc -O2 -Wl,-z,pack-relative-relocs
check_packed relocations.c gcc -O2 -static-pie -Wl,-z,pack-relative-relocs
for source in relocations.c dispatch.c; do
  check_packed $source gcc -O2 -B/usr/lib/llvm-22/bin -fuse-ld=lld \
    -Wl,-z,pack-relative-relocs,--image-base=0x5000000
  check_stripped
done
