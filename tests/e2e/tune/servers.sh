#!/usr/bin/env bash
# The options for servers and CI: --metric, --min-speed-up, --timeout and a warm-up; and what becomes
# of background processes and of a full TMPDIR.
# shellcheck disable=SC2016
. "$(dirname "$0")/common.sh"

cat >load <<'END'
#!/bin/sh
"$1" train
if [ "$(./version "$1")" = tuned ]; then set -- 1,500.0 2; else set -- 1,000.0 4; fi
echo "warming: 7 requests per second"
echo "p99 latency: $2 ms" >&2
printf '12\r%s requests per second\n' "$1"
END
chmod +x load
# measured ARG...: the verdict, the speed-up and what the check found.
measured() {
  tune app -o out --runs 2 --json "$@" -- ./load {}
  jq -r '[.verdict, (.metric.speed_up * 100 | round), .standard_output] | join(" ")' result
}
expect_equal "$(measured --metric 'requests per second' --min-speed-up 49%)" 'faster 150 same'
expect_equal "$(measured --metric '([0-9,.]+) requests' --better lower)" 'slower 67 same'
expect_equal "$(measured --metric 'p99 latency' --ignore-output)" 'faster 200 ignored'
refused 'speed-up of 1.6x was not shown.* 1.500x' app --runs 2 --metric requests --min-speed-up 1.6 \
  --report page.html -- ./load {}
[[ ! -e page.html ]]
refused 'found no number' app --metric 'tps = ' -- ./load {}
expect_failure 2 'regular expression' hone tune app -o out --metric '(' -- {}
expect_failure 2 'needs --runs' hone tune app -o out --runs 0 --min-speed-up 1.1 -- {}
expect_failure 2 'takes a number' hone tune app -o out --timeout soon -- {}

echo "a timeout ends the run"
refused 'on the original binary: it timed out after 0.2 s' app --timeout 0.2 -- sh -c 'sleep 60; {}'

echo "background processes end after each run; those that hone inherits do not"
mkfifo go
cat >leaves <<'END'
for pid in $(cat left 2>/dev/null); do [ ! -e "/proc/$pid" ] || exit 1; done
setsid sh -c 'echo $$ >>left; exec sleep 60' &
# The bystander becomes an orphan during the first run.
[ -e bystander ] || echo >go
until [ -s bystander ] && grep -q "^$!\$" left; do sleep 0.01; done
"$1" train
END
sh -c '(read -r _ <go; sleep 60 & echo $! >bystander) &
  exec hone tune app -o out --runs 0 -- sh leaves {}' >result 2>notes || die "$(<notes)"
kill "$(<bystander)"
expect_equal "$(grep -c 'left 1 process running' notes) $(wc -l <left)" '1 3'
[[ ! -e /proc/$(tail -1 left) ]]

echo "a warm-up's counts are dropped"
gcc -O1 -DMAIN -DPART=serving -Dlibrary=serving "$TESTS/e2e/bundle/programs/work.c" -o server
# hottest ARG...: the hottest function of a run that warms up for longer than it serves.
hottest() {
  tune server -o bundle/ --runs 0 "$@" -- {} warming 200 self 80
  hone show bundle --json | jq -r '.profiles[0].functions[0].name'
}
expect_equal "$(hottest) $(hottest --warm-up-until warming)" 'warming serving'
tune server -o bundle/ --runs 0 --warm-up 1 -- sh -c '"$0" warming 20
  [ "$(./version "$0")" != instrumented ] || sleep 1.2; "$0" self 5' {}
expect_equal "$(hone show bundle --json | jq -r '.profiles[0].functions[0].name')" serving
refused 'ended before its warm-up' server --warm-up 100 -- {} self 1

if can_mount; then
  echo "TMPDIR has room for the binaries, but not for a profile"
  hone instrument app -o counting >/dev/null
  TMPDIR=$WORK/small expect_failure 1 'temporary folder is full' \
    on_full_disk small "$(($(du -ck app counting | tail -1 | cut -f1) + 12))k" hone tune app -o none -- {} train
fi
