#!/usr/bin/env bash
# plain-only
# Both libraries export the header's functions and nothing else, and need only libc.
. "$(dirname "$0")/../common.sh"

grep -oE 'hone_jit_[a-z_]+\(' "$TESTS/../include/hone/jit.h" | tr -d '(' | sort >declared.txt
shared=$HONE_BUILD/lib/libhone-jit.so
nm -D --defined-only "$shared" | sed -n 's/.* T \(.*\)@@HONE_JIT_1$/\1/p' | diff - declared.txt
nm -g --defined-only "$HONE_BUILD/lib/libhone-jit.a" | awk 'NF == 3 { print $3 }' | diff - declared.txt
expect_equal "$(objdump -p "$shared" | awk '/NEEDED/ { print $2 }')" libc.so.6

cat >user.c <<'END'
#include <hone/jit.h>
int main(void) { hone_jit *jit; return hone_jit_open(0, &jit); }
END
read -ra flags < <(hone flags jit)
for compiler in "gcc -std=c99 -static" "g++ -std=c++98 -pie"; do
  $compiler -Wall -Werror user.c -o user "${flags[@]}"
  JITDUMPDIR='' TMPDIR=$WORK ./user
done
expect_equal "$(echo hone-jit-*/jit-*.dump | wc -w)" 2
