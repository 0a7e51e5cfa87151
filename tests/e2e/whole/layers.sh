#!/usr/bin/env bash
# plain-only
# The sources keep the rules of "Layers" in docs/architecture.md, and each check can fail.
. "$(dirname "$0")/../common.sh"
root=$(realpath "$TESTS/..")

# Prints "FOLDER ALLOWED..." for each row of the table, with the ranges spelled out.
read_table() {
  sed -n '/^## Layers/,/^## [^L]/p' "$root/docs/architecture.md" | awk -F'|' '
    /^\| `/ {
      gsub(/[` ]/, "", $2); place[$2] = ++rows; name[rows] = $2
      gsub(/`/, "", $4); line = $2
      for (i = split($4, ranges, ","); i > 0; i--) {
        words = split(ranges[i], ends, " ")
        if (words && !(place[ends[1]] && place[ends[words]])) exit 1
        for (j = place[ends[1]]; words && j <= place[ends[words]]; j++) line = line " " name[j]
      }
      print line
    }'
}

# includes TREE: prints "FILE:LINE FOLDER INCLUDED_FOLDER" for each include of a file in src/.
includes() {
  (cd "$1" && grep -rnE --include='*.[chS]' '^ *# *include *["<]' src runtime) |
    sed -E 's/^([^:]*:[0-9]+):[^"<]*["<](\.\.\/|src\/)*([^">]*).*/\1 \3/' |
    awk 'NR == FNR { exists[$0]; next }
      function folder(path) { sub(/^src\//, "", path); sub(/\/[^\/]*$/, "", path); return path }
      ("src/" $2) in exists { print $1, folder($1), folder($2) }' <(cd "$1" && find src -type f) -
}

forbidden_includes() {
  includes "$1" | awk '
    NR == FNR { rows[$1]; for (i = 1; i <= NF; i++) allowed[$1, $i]; next }
    function row(path) { while (!(path in rows) && sub(/\/[^\/]*$/, "", path)); return path }
    !((row($2), row($3)) in allowed) { print $1 ": " $2 " may not include " $3 }' table.txt -
}

mutual_includes() {
  includes "$1" | awk '$2 != $3 && !seen[$2, $3]++ && (($3, $2) in seen) { print $2, "and", $3 }'
}

crowded_folders() {
  (cd "$1" && find src runtime -name '*.c' -printf '%h\n') | sort | uniq -c |
    awk '$1 > 25 { print $2 }'
}

long_files() {
  find "$1"/{src,runtime,include} -type f -exec wc -l {} + | awk '$1 > 700 && $2 != "total"'
}

count_lines() { find "$1" -name '*.[ch]' -exec cat {} + | wc -l; }

oversized_cli() {
  local cli all
  cli=$(count_lines "$1/src/cli") all=$(count_lines "$1/src")
  ((cli * 10 <= all)) || echo "src/cli has $cli of $all lines"
}

read_table >table.txt
echo 'runtime base' >>table.txt
expect_match table.txt '^dwarf base elf$'
for check in forbidden_includes mutual_includes crowded_folders long_files oversized_cli; do
  expect_equal "$("$check" "$root")" ''
done

nm -A --undefined-only "$HONE_BUILD/libhone_core.a" >imports.txt
expect_match imports.txt ' U malloc$| U calloc$'
expect_no_match imports.txt ' U ((__)?v?printf(_chk)?|exit|puts|putchar|perror|stderr)$'
# Only the halves of a fork that never return to their caller use _exit.
expect_equal "$(grep ' U _exit$' imports.txt | cut -d: -f2 | sort | xargs)" 'descendants.c.o trial.c.o'

mkdir broken
cp -r "$root"/{src,runtime,include} broken
mkdir broken/src/unlisted
echo '#include "cli/console.h"' >broken/src/merge/up.c
echo '#include "../merge/kind.h"' >broken/src/process/sideways.c
echo '#include "base/error.h"' >broken/src/unlisted/new.c
echo '#include <elf/image.h>' >broken/runtime/store/reader.c
echo '#include "profile/llvm/profile.h"' >broken/src/profile/heap/cycle.c
touch broken/src/layout/extra{1..25}.c
seq 701 >broken/src/base/long.c
for i in {1..10}; do seq 700 >"broken/src/cli/bulk$i.h"; done
forbidden_includes broken >found.txt
expect_equal "$(sort found.txt)" 'runtime/store/reader.c:1: runtime/store may not include elf
src/merge/up.c:1: merge may not include cli
src/process/sideways.c:1: process may not include merge
src/unlisted/new.c:1: unlisted may not include base'
expect_match <(mutual_includes broken) '^profile/(heap|llvm) and profile/(heap|llvm)$'
expect_equal "$(crowded_folders broken)" src/layout
expect_match <(long_files broken) '701 .*long.c$'
expect_match <(oversized_cli broken) 'src/cli has'
