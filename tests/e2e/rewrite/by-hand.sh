#!/usr/bin/env bash
# Hand-written assembly: see programs/by_hand_x86_64.S.
. "$(dirname "$0")/common.sh"

for linking in -pie -no-pie; do
  check_build by_hand.c gcc -O2 $linking "$PROGRAMS/by_hand_x86_64.S"
  copied_functions app.fast >copied
  # These are called only through pointers, and have no room for a patch.
  optimize app --json
  jq -r '.left_alone[] | select(.measured | not).name' app.report >unmeasured
  for name in early_loop table_in_text keeps_registers; do
    expect_match unmeasured "^$name$"
  done
  for name in short_branches carries data_in_text; do
    expect_match copied "^$name$"
  done
  for seed in {1..10}; do
    optimize app --shuffle "$seed"
    expect_output app.test ./app.fast test
  done
  check_stripped
done

echo "without unwind records"
sed '/^\s*\.cfi_[a-z_]*\( .*\)\?$/d; s/\.cfi_.*//' "$PROGRAMS/by_hand_x86_64.S" >bare.S
check_build by_hand.c gcc -O2 bare.S
check_stripped
