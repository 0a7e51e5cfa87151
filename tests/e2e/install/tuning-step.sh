#!/usr/bin/env bash
# plain-only
# hone_tune() tunes a CMake target in place or into a file, again only when an input has changed.
. "$(dirname "$0")/../common.sh"

cmake --install "$HONE_BUILD" --prefix hone >/dev/null
cp -r hone/share/doc/hone/examples/cmake_tune project
cat >>project/CMakeLists.txt <<'END'
add_library(part SHARED part.c)
add_executable(user user.c)
target_link_libraries(user part)
hone_tune(part OUTPUT libpart.tuned ALL REPORT part.html DEPENDS user
          COMMAND env LD_PRELOAD={} $<TARGET_FILE:user>)
END
echo 'int twice(int n) { return n > 3 ? 2 * n : 0; }' >project/part.c
echo 'int twice(int); int main(void) { return twice(4) - 8; }' >project/user.c
cmake -G Ninja -S project -B build -DCMAKE_PREFIX_PATH="$WORK/hone"
cmake --build build

is_tuned() { [[ $(readelf -S "$1") == *.hone.text* ]]; }
cmake --install build --prefix installed
is_tuned installed/bin/words
expect_equal "$(installed/bin/words <(echo 'one 2 three'))" '2 words, 1 numbers'
is_tuned build/libpart.tuned
! is_tuned build/libpart.so || die "the library itself was changed"
expect_match build/part.html '"type":"tuning"'
expect_match <(cmake --build build) 'no work to do'

echo 'int main(void) { return 1; }' >project/user.c
! cmake --build build >log.txt || die "a failed training did not fail the build"
expect_match log.txt 'training command failed'
