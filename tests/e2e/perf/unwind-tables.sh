#!/usr/bin/env bash
# Copied stacks unwind on both machines: by .eh_frame, by .debug_frame, with signed return addresses,
# and by frame pointers where there are no tables.
# targets: x86_64 aarch64
. "$(dirname "$0")/common.sh"

no_tables="-fno-asynchronous-unwind-tables -fno-unwind-tables"
variants=("-O2 -fomit-frame-pointer" "-O2 -fomit-frame-pointer -g -gz $no_tables")
if [[ $TARGET == aarch64 ]]; then
  variants+=("-O2 -mbranch-protection=pac-ret+leaf")
else
  variants+=("-O0 $no_tables")
fi
for flags in "${variants[@]}"; do
  # shellcheck disable=SC2086
  "$CC" $flags -static "$HERE/programs/self_sample.c" -o app
  run ./app >perf.data
  hone export perf.data >stacks.txt
  expect_match stacks.txt '^_start;.*;main;outer;variable;leaf 1$'
  expect_match stacks.txt '^_start;.*;main;outer;variable 1$'
done
