#!/usr/bin/env bash
# Puts a workload's program at OUT.   build.sh NAME OUT
#
# clang, python and sqlite are linked from Debian's static libraries with their relocations kept,
# which BOLT needs. The others are Debian's own files.
set -euo pipefail
programs=$(dirname "$0")/programs
out=$2

case $1 in
clang)
  # A PIE, as distributions ship it.
  llvm=/usr/lib/llvm-22
  clang++-22 -std=c++17 -O1 -fPIE -pie -fno-exceptions -fuse-ld=lld -I$llvm/include \
    -Wl,--emit-relocs,--gc-sections,--build-id,--strip-debug "$programs/clang_main.cpp" \
    $llvm/lib/libclang[A-Z]*.a $llvm/lib/libLLVM[A-Za-z]*.a -l:libz.a -l:libzstd.a -o "$out"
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
