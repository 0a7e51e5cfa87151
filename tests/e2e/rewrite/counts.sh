#!/usr/bin/env bash
# Counts are exact however a process ends, forks or shares its pool.
# targets: x86_64 aarch64
# sanitized-targets: x86_64
. "$(dirname "$0")/common.sh"

# expect_counts PROFILE BEFORE AFTER PROCESSES UNFINISHED: in the raw files, and once merged.
expect_counts() {
  hone merge "$1" -o merged >/dev/null 2>&1
  hone show --json --all merged >shown
  expect_equal "$1 $(jq -r '[(.functions | map({(.name): .calls}) | add | .before, .after // 0),
    .processes, .unfinished] | join(" ")' shown)" "$*"
}

# live HOW...: runs the counting program with a profile named HOW, which must not change its ending.
live() {
  observe ./app "$@" >expected
  HONE_PROFILE=$1/%m expect_output expected ./app.counting "$@"
}

for linking in -pie -static; do
  mkdir "./$linking" && cd "./$linking"
  $CC -O2 -pthread $linking "$PROGRAMS/life.c" -o app
  hone instrument app -o app.counting >/dev/null

  for how in return longjmp vfork kill abort crash _exit fork clone; do live $how; done
  expect_counts return 1000 300 1 0
  expect_counts longjmp 1000 300 1 0
  for how in kill abort crash _exit; do expect_counts $how 1000 0 1 1; done
  expect_counts fork 1000 600 2 0
  expect_counts clone 1000 600 2 0
  HONE_PROFILE=exec/%m run ./app.counting exec "${RUN[@]}" ./app.counting return >/dev/null
  expect_counts exec 2000 300 2 1
  cd ..
done
cd ./-pie

echo "a pool adds up runs, and show and merge tell of the unfinished"
for how in return kill return; do HONE_PROFILE=pool/%m observe ./app.counting $how >/dev/null; done
expect_counts pool 3000 600 3 1
hone show pool/* >shown
expect_match shown '1 .*(unfinished|did not finish)'
hone merge pool -o merged >said 2>&1
expect_match said '1 .*(unfinished|did not finish)'

echo "with %p a forked child has a file of its own"
HONE_PROFILE=own/%p.profile run ./app.counting fork >/dev/null
files=(own/*)
expect_equal ${#files[@]} 2
expect_counts own 1000 600 2 0

echo "64 processes at once"
mkfifo alive gate
HONE_PROFILE=crowd/%m bash -c 'for _ in {1..64}; do "$@" <&0 >/dev/null & done; exec 3>&-; wait' \
  - "${RUN[@]}" ./app.counting crowd 3>alive <gate &
exec 4<alive 5>gate
cat <&4
exec 5>&-
wait $!
files=(crowd/*)
expect_equal ${#files[@]} 1
expect_counts crowd 64000 $((64 * 200300)) 64 0

echo "threads"
hone instrument app -o app.counting --atomic >/dev/null
live threads
expect_counts threads 1000 1000300 1 0

echo "the program sees no descriptor, handler or child"
live look
