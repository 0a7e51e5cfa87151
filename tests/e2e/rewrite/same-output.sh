#!/usr/bin/env bash
# The output does not depend on the number of threads, on a program large enough to share out.
# shellcheck disable=SC2016
# threads
. "$(dirname "$0")/common.sh"

for jobs in 1 7; do
  hone instrument /usr/bin/bash -o "counting$jobs" --profile "$PWD/profile/%m" -j $jobs
  [[ -e profile ]] || ./counting1 -c 'for ((i = 0; i < 2000; i++)); do x=${x#a}$i; done; declare -p >/dev/null'
  hone optimize /usr/bin/bash -p profile -o "fast$jobs" -j $jobs
done
cmp counting1 counting7
cmp fast1 fast7
expect_equal "$(./fast7 -c 'printf %q "$((6 * 7)) a"')" '42\ a'
