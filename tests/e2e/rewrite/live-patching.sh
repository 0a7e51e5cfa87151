#!/usr/bin/env bash
# Functions that were built to be patched stay where they are.
. "$(dirname "$0")/common.sh"

for linking in -pie -no-pie; do
  check_build patches_itself.c gcc -O2 $linking
  expect_match app.report 'before .*built to be patched'
done
