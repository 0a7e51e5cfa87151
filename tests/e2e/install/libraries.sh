#!/usr/bin/env bash
# plain-only
# An installed tree that has been moved serves an outside project through pkg-config and CMake.
. "$(dirname "$0")/../common.sh"

cmake --install "$HONE_BUILD" --prefix first >/dev/null
mv first moved
PATH=$WORK/moved/bin:$PATH
export PKG_CONFIG_PATH=$WORK/moved/lib/pkgconfig
sources=$HERE/programs/outside
! grep -rlF -e "$WORK/first" -e "$(realpath "$TESTS/..")/src" moved || die "those hold a fixed path"
expect_equal "$(hone flags jit | grep -o "$WORK/moved" | wc -l)" 2
expect_equal "$(moved/libexec/hone/llvm-profdata --help)" "$(hone profdata --help)"

# check FOLDER: runs the four programs in it.
check() {
  JITDUMPDIR=$1/dumps "$1/jit"
  JITDUMPDIR=$1/dumps "$1/jit_static"
  expect_equal "$(find "$1/dumps" -name 'jit-*.dump' | wc -l)" 2
  expect_match <(readelf -V "$1/jit") HONE_JIT_1
  expect_no_match <(readelf -d "$1/jit_static") libhone
  HONE_HEAP_PROFILE=$1/app.heap "$1/heap"
  expect_match <(hone export "$1/app.heap") ';main 12345$'
  LLVM_PROFILE_FILE=$1/app.profraw "$1/profile"
  expect_equal "$(hone export "$1/app.profraw")" 'main 1'
}

mkdir by_hand
# shellcheck disable=SC2046
{
  gcc "$sources/jit.c" -o by_hand/jit $(pkg-config --cflags --libs hone-jit)
  gcc "$sources/jit.c" -o by_hand/jit_static -static $(pkg-config --cflags --libs --static hone-jit)
  gcc "$sources/plain.c" -o by_hand/heap -Wl,--as-needed $(pkg-config --libs hone-heap)
  clang-14 -fprofile-generate "$sources/plain.c" -o by_hand/profile $(pkg-config --libs hone-profile)
}
check by_hand

cmake -G Ninja -S "$sources" -B by_cmake -DCMAKE_C_COMPILER=clang-14 -DCMAKE_PREFIX_PATH="$WORK/moved"
cmake --build by_cmake
check by_cmake
