#!/usr/bin/env bash
# The main path: what runs when, what is printed, and what is written.
. "$(dirname "$0")/common.sh"

chmod 750 app
cp app app.before
observe ./app test >expected
# shellcheck disable=SC2016
HONE_PROFILE=elsewhere tune ./app -o app.fast --runs 2 -- sh -c './version "$0" >>log; "$0" train' {}
expect_equal "$(xargs <log)" "original instrumented tuned original tuned tuned original"
expect_match notes 'will run 7 times'
expect_match result '^Check +the same exit status and standard output'
expect_match result '^Speed-up .*[0-9]x in CPU time \(95% interval'
expect_match result '[Tt]aken'
expect_same expected 95 ./app.fast test
expect_equal "$(stat -c %a app.fast)" 750
cmp app app.before
[[ ! -e elsewhere ]]

tune ./app -o app.fast --runs 0 --skip split_switch -- {} train
expect_match notes 'will run 3 times'
expect_no_match result 'Speed-up'
copied_functions app.fast >copied
expect_no_match copied split_switch

echo "verdicts, from a command that burns time on one version"
cat >burning <<'END'
#!/bin/bash
[[ $(./version "$2") != "$1" ]] || head -c 30M /dev/zero | sha256sum >/dev/null
exec "$2" train
END
chmod +x burning
tune ./app -o app.fast --runs 5 --json -- ./burning original {}
expect_equal "$(jq -c '[.verdict, .cpu_time.low > 1, (.cpu_time.tuned_seconds | length), .command_runs,
  .standard_output]' result)" '["faster",true,5,13,"same"]'
tune ./app -o app.fast --runs 5 -- ./burning tuned {}
expect_match result '^Speed-up +none, the tuned binary is slower'
tune ./app -o app.fast --runs 1 -- {} train
expect_match result '^Speed-up +none found'

echo "every run gets the same standard input"
rm log
# shellcheck disable=SC2016
reader=(sh -c 'cksum >>log; "$0" train' {})
seq 50000 | tee numbers | tune ./app -o app.fast --runs 0 -- "${reader[@]}"
tune ./app -o app.fast --runs 0 -- "${reader[@]}" <numbers
expect_equal "$(uniq -c log | xargs)" "6 $(cksum <numbers)"

echo "the binary may be its own output"
tune ./app -o app --runs 0 --placeholder @ -- @ train {}
expect_same expected 95 ./app test
