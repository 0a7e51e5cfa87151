#!/usr/bin/env bash
# Links a program with that many bytes of real code, from copies of SQLite. It has neither symbols
# nor unwind tables. Its argument chooses the copy that runs standard input.   generate.sh BYTES OUT
set -euo pipefail
bytes=$1 out=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

gcc -O2 -r -Dmain=run_copy "$(dirname "$0")/programs/sqlite_main.c" -x c - -l:libsqlite3.a -o "$work/copy.o" <<'C'
int run_copy(void);
__attribute__((used, section("copies"))) static int (*const entry)(void) = run_copy;
C
objcopy --keep-global-symbol=none --strip-unneeded -R .eh_frame "$work/copy.o"
size=$(size -A "$work/copy.o" | awk '$1 ~ /^\.text/ { sum += $2 } END { print sum }')
copies=()
for ((linked = 0; linked < bytes; linked += size)); do copies+=("$work/copy.o"); done
clang-22 -O2 -s -fuse-ld=lld "${copies[@]}" -x c - -lm -o "$out" <<'C'
#include <stdlib.h>
extern int (*const __start_copies[])(void);
int main(int argc, char **argv) { return __start_copies[argc > 1 ? atoi(argv[1]) : 0](); }
C
