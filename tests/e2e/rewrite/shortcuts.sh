#!/usr/bin/env bash
# Inlined calls and guessed targets keep results, exceptions and the depth of backtraces.
. "$(dirname "$0")/common.sh"

for linking in -pie -no-pie; do
  $CC -O2 -c "$PROGRAMS/main.c"
  $CXX -O2 -w -fnon-call-exceptions -fcf-protection $linking "$PROGRAMS/shortcuts.cc" main.o -o app
  check app
  objdump -d --no-show-raw-insn -j .hone.text app.fast | sed -n '/<work>:/,/^$/p' >work
  expect_no_match work 'call.*<(nothing|wrapper|early_exit|loads|twice)>'
  optimize app --json
  jq -e '.after.calls < .before.calls * 0.7 and .after.indirect_calls < .before.indirect_calls / 10' app.report
  optimize app --json --keep-calls
  jq -e '.after.calls == .before.calls' app.report
done
