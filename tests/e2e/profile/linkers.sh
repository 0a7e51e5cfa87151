#!/usr/bin/env bash
# The counters are mapped whatever the linker, its options and the place of the library.
# targets: x86_64 aarch64
# plain-only
. "$(dirname "$0")/common.sh"

# Only a mapped profile survives the kill.
check() {
  rm -f profile
  live profile 10 '(' 4 ')' kill
  expect_work 14 profile
}

compile life -fprofile-generate -flto=thin
mv life.o thin.o
compile life -fprofile-generate -flto
mv life.o full.o
compile life -fprofile-instr-generate
mv life.o front.o
compile life -fprofile-generate -DSTATIC
mv life.o static.o
compile life -fprofile-generate -ffunction-sections -fdata-sections
compile plugin -fprofile-generate -Done=plugin_one

for linker in bfd gold lld; do
  use=(-fuse-ld="$linker" -fprofile-generate '-Wl,--fatal-warnings')
  clang "${use[@]}" -o life life.o -Wl,--gc-sections "${FLAGS[@]}"
  check
  clang "${use[@]}" -o life "${FLAGS[@]}" life.o -no-pie
  check
  clang "${use[@]}" -o life plugin.o "${FLAGS[@]}" life.o -Wl,--gc-sections
  check
  clang "${use[@]}" -o life static.o -static "${FLAGS[@]}"
  check
  clang "${use[@]}" -o life -flto=thin thin.o "${FLAGS[@]}"
  check
  clang "${use[@]}" -o life -flto plugin.o full.o -Wl,--gc-sections "${FLAGS[@]}"
  check
  run ./life 10
  expect_work 10 default_*_0.profraw # the compiler's own pattern
  rm default*
  clang "${use[@]}" -o life front.o "${FLAGS[@]}"
  run ./life 10
  expect_work 10 default.profraw # and without one
done

# Objects made for LLVM's continuous mode, mixed with others.
compile life -fprofile-generate -fprofile-continuous
link life life.o plugin.o
check
VERSION=14
compile life -fprofile-generate -mllvm -runtime-counter-relocation -mllvm -vp-static-alloc=false
compile plugin -fprofile-generate -Done=plugin_one
link life life.o plugin.o
check
live profile 10
expect_work 10 profile
expect_values 10

# A script that puts other data right after the counters leaves only writing at exit.
cat >packed.ld <<'END'
SECTIONS { __llvm_prf_cnts : { *(__llvm_prf_cnts) } .neighbour : { QUAD(7) } } INSERT AFTER .data
END
clang -fuse-ld=bfd -fprofile-generate -o life "${FLAGS[@]}" life.o -T packed.ld
rm profile
expect_warning 'cannot be mapped' profile 10 '(' 4 ')' write 2
expect_work 16 profile
expect_values 16
