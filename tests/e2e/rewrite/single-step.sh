#!/usr/bin/env bash
# A signal may come at any instruction: the stack unwinds, and the handler may count too.
. "$(dirname "$0")/common.sh"

for flags in -O2 '-O2 -fno-omit-frame-pointer -fno-pie -no-pie'; do
  # shellcheck disable=SC2086
  check_build single_step.c gcc $flags
  expect_match app.test 'stepped: 1; the unwinder was lost 0 times'
done
hone instrument app -o app.counting --atomic --profile atomic/%m >/dev/null
expect_same app.test 100 ./app.counting test
