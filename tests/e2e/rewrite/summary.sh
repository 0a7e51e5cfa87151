#!/usr/bin/env bash
# The summary says what it did not measure, and how much of the code hone can see.
. "$(dirname "$0")/common.sh"

field() { jq -c "$1" app.report; }

$CC -O2 -w "$PROGRAMS"/{dispatch,main}.c -o app
train app
optimize app --json
expect_equal "$(field '[.left_alone[] | select(.name != "" and (.measured | not))]')" '[]'
whole=$(field .optimized_percent)

echo "a function that is skipped only when optimizing keeps its counts"
optimize app --json --skip split_switch
expect_equal "$(field '.left_alone[] | select(.name == "split_switch") | [.measured, .instructions > 0]')" '[true,true]'
expect_equal "$(field ".optimized_percent < $whole - 1")" true

echo "one without counters is named as not measured"
for selection in '--skip split_switch' '--max-functions 6'; do
  rm -r app.profile
  # shellcheck disable=SC2086
  hone instrument app -o app.counting --profile app.profile/%m $selection >said
  expect_match said 'The other functions are not counted. They are [0-9.]+% of the code'
  observe ./app.counting train >/dev/null
  optimize app --json
  expect_equal "$(field '.unmeasured_functions > 0 and .unmeasured_calls > 0')" true
  optimize app
  expect_match app.report '% of the measured instructions'
  expect_match app.report '^Not measured: [0-9]+ function'
  expect_match app.report 'calls?, not measured\)'
done

echo "--max-growth 0 is the smallest budget"
train app
optimize app --json --max-growth 0
expect_equal "$(field '[.functions_copied, .patches]')" '[0,0]'
expect_output app.test ./app.fast test

echo "code in no function"
echo 'asm(".text; .fill 40000, 1, 0xff"); int main(void) { return 0; }' | $CC -O2 -s -xc - -o bare
hone instrument bare -o bare.counting >said
expect_match said 'hone sees [0-9]\.[0-9]% of the code'
expect_equal "$(hone instrument bare -o bare.counting --json | jq '.visible_percent < 10')" true
hone instrument app -o app.counting >said
expect_no_match said 'hone sees'
