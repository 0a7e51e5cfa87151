#!/usr/bin/env bash
# Puts a workload's program at OUT.   build.sh NAME OUT
#
# clang, python and sqlite are linked from Debian's static libraries with their relocations kept,
# which BOLT needs. The others are Debian's own files.
set -euo pipefail
programs=$(dirname "$0")/programs
out=$2

# link_clang TRIPLE ROOT: a PIE, as distributions ship it, from the packages under ROOT.
link_clang() {
  local llvm=$2/usr/lib/llvm-22
  clang++-22 --target="$1" -std=c++17 -O1 -fPIE -pie -fno-exceptions -fuse-ld=lld \
    -I"$llvm/include" -I"$2/usr/include/llvm-22" -I"$2/usr/include/llvm-c-22" \
    -Wl,--emit-relocs,--gc-sections,--build-id,--strip-debug "$programs/clang_main.cpp" \
    "$llvm"/lib/libclang[A-Z]*.a "$llvm"/lib/libLLVM[A-Za-z]*.a "$2/usr/lib/$1"/{libz,libzstd}.a -o "$out"
}

case $1 in
clang) link_clang x86_64-linux-gnu '' ;;
clang-aarch64)
  "$programs/../unpack-arm64.sh" "$out.root" libclang-22-dev llvm-22-dev zlib1g-dev libzstd-dev
  link_clang aarch64-linux-gnu "$out.root"
  rm -rf "$out.root"
  ;;
python)
  # Debian has already built this archive with a profile. Extension modules look their symbols up
  # in the executable.
  gcc -O2 -no-pie -I/usr/include/python3.11 "$programs/python_main.c" \
    -Wl,--emit-relocs,--export-dynamic,--whole-archive \
    /usr/lib/python3.11/config-3.11-*/libpython3.11.a -Wl,--no-whole-archive -lexpat -lz -lm -o "$out"
  ;;
sqlite) gcc -O2 "$programs/sqlite_main.c" -Wl,--emit-relocs -l:libsqlite3.a -lm -o "$out" ;;
cc1plus) cp "$(g++ -print-prog-name=cc1plus)" "$out" ;;
perl | python3.11) cp "/usr/bin/$1" "$out" ;;
postgres) cp /usr/lib/postgresql/15/bin/postgres "$out" ;;
*)
  echo "$0: there is no workload '$1'" >&2
  exit 2
  ;;
esac
