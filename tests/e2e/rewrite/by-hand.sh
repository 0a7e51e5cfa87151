#!/usr/bin/env bash
# Hand-written assembly: see programs/by_hand_x86_64.S.
. "$(dirname "$0")/common.sh"

for linking in -pie -no-pie; do
  check_build by_hand.c gcc -O2 $linking "$PROGRAMS/by_hand_x86_64.S"
  copied_functions app.fast >copied
  # No patch fits before its loop, and it is called only through a pointer.
  expect_no_match copied '^early_loop$'
  expect_match app.report 'early_loop .*not measured'
  for name in short_branches carries table_in_text data_in_text keeps_registers; do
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
