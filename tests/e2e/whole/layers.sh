#!/usr/bin/env bash
# plain-only
# Includes run one way, only the command line prints or exits, and no source file is too long.
. "$(dirname "$0")/../common.sh"
root=$(realpath "$TESTS/..")

# From the lowest up.
layers=(base elf dwarf arch layout profile rewrite report cli)

# wrong_includes FOLDER ALLOWED...: the lines that include a layer other than those.
wrong_includes() {
  local layer refused=()
  for layer in "${layers[@]}"; do
    [[ " ${*:2} " == *" $layer "* ]] || refused+=(-e "^ *# *include *[\"<](\.\./|src/)*$layer/")
  done
  ((${#refused[@]} == 0)) || grep -rnE "${refused[@]}" "$1" || true
}

mkdir example
echo '#include "../cli/console.h"' >example/wrong.c
expect_match <(wrong_includes example base elf) 'wrong.c:1'

for folder in "$root"/src/*/; do
  [[ " ${layers[*]} " == *" $(basename "$folder") "* ]] || die "$folder has no place among the layers"
done
for i in "${!layers[@]}"; do
  [[ -d $root/src/${layers[i]} ]] || continue
  expect_equal "$(wrong_includes "$root/src/${layers[i]}" "${layers[@]:0:i+1}")" ''
done
expect_equal "$(wrong_includes "$root/runtime" base)" ''

nm -A --undefined-only "$HONE_BUILD/libhone_core.a" >imports.txt
expect_match imports.txt ' U malloc$| U calloc$'
expect_no_match imports.txt ' U (_?exit|(__)?v?printf(_chk)?|puts|putchar|perror|stderr)$'

find "$root"/{src,runtime,include} -type f -exec wc -l {} + >lengths.txt
expect_equal "$(awk '$1 > 700 && $2 != "total"' lengths.txt)" ''
