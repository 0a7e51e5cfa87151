#!/usr/bin/env bash
# Guards take the usual cases of a switch and the usual targets of a call, and leave the rest right.
# targets: x86_64 aarch64
. "$(dirname "$0")/common.sh"

# plan_of FUNCTION: its planned blocks.
plan_of() { hone optimize app -p app.profile -o dumped --dump-after measure 2>&1 | sed -n "/^0x.* $1\$/,/^0x/p"; }

for flags in '-fPIE -pie' '-fno-pie -no-pie' '-fPIC -fno-plt -pie'; do
  # shellcheck disable=SC2086
  check_build cases.c "$CC" -O2 -fno-tree-switch-conversion $flags
  expect_equal "$(plan_of one_index | grep -o ', case ' | wc -l)" 1
  expect_equal "$(plan_of three_targets | grep -oE 'first|second|third' | xargs)" 'first second third'
  # Only x86-64 compares the table's entry, and so takes a case with several indices at once.
  [[ $TARGET == x86_64 ]] && share=0.1 || share=0.6
  optimize app --json
  jq -e --argjson share "$share" '.after.table_jumps < .before.table_jumps * $share' app.report
  optimize app --json --disable-pass case-promotion
  jq -e '.after.table_jumps == .before.table_jumps' app.report
done
