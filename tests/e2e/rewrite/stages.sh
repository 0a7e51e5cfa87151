#!/usr/bin/env bash
# Each stage has a timer and a dump, and each optional pass an off switch.
. "$(dirname "$0")/common.sh"

$CXX -O2 -w "$PROGRAMS"/{exceptions.cc,main.c} -o app
train app

# stages COMMAND...: the names that --time-stages lists.
stages() { hone "$@" -o out --time-stages 2>&1 >/dev/null | awk '$2 == "s" { print $3 }'; }

for command in 'instrument app' 'optimize app -p app.profile'; do
  read -ra words <<<"$command"
  stages "${words[@]}" >names
  expect_equal "$(sed -n '1p; $p' names | xargs)" 'load verify'
  hone "${words[@]}" -o dumped --dump-after "$(paste -sd, names)" --profile app.profile 2>dumps >/dev/null
  expect_equal "$(sed -n 's/^After \(.*\):$/\1/p' dumps)" "$(<names)"
  expect_match dumps '^  block [0-9]+ at 0x[0-9a-f]+, landing-pad'
  expect_match dumps '^  hot fragment, aligned to [0-9]+, [0-9]+ bytes at 0x'
  expect_match dumps '^section \.hone\.text at '
done
expect_match dumps 'block [0-9]+ duplicates 0x[0-9a-f]+.*, count [1-9]'

echo "the program works without any one pass"
expect_failure 1 "does not take 'cfg'" optimize app --disable-pass cfg
read -ra passes < <(sed -n 's/,//g; s/.*choose from //p' failure.err)
((${#passes[@]} > 10)) || die "few passes are optional: ${passes[*]}"
for pass in "${passes[@]}"; do
  expect_no_match <(stages optimize app -p app.profile --disable-pass "$pass") "^$pass$"
  expect_output app.test ./out test
done
optimize app --disable-pass patches --json
expect_equal "$(jq .patches app.report)" 0

echo "a function with a cold part and exception tables may take three or four fragments"
optimize app --shuffle 1 --dump-after function-splitting 2>dumps
awk '/^0x/ { n = 0 } / fragment, / && ++n == 3 { found = 1 } END { exit !found }' dumps
expect_output app.test ./app.fast test
