#!/usr/bin/env bash
# However a process ends, each release's own llvm-profdata finds exactly its counts.
# targets: x86_64 aarch64
# plain-only
. "$(dirname "$0")/common.sh"

# A process that is replaced or leaves by the back door cannot publish its values.
check_endings() {
  local ending
  live "$1/exit" 10
  expect_work 10 "$1/exit"
  expect_equal "$(calls_of early) $(calls_of late)" "1 1"
  for ending in kill abort _exit; do live "$1/early/$ending" 10 "$ending"; done
  live "$1/early/exec" 10 exec true
  expect_work 40 "$1/early"

  live "$1/fork" 10 '(' 4 '(' 2 ')' ')' 20 '(' 100 kill ')'
  expect_work 136 "$1/fork"
  expect_equal "$(calls_of main)" 1
  live "$1/forks/%p" 10 '(' 4 kill ')' 20
  expect_files 2 "$1/forks"
  expect_work 34 "$1/forks"
}

versions=(14 16 19 22)
[[ ${#RUN[@]} == 0 ]] || versions=(14 22)
for VERSION in ${VERSIONS:-${versions[*]}}; do
  clang -O1 -fprofile-instr-generate -c "$PROGRAMS/life.c"
  link life life.o
  check_endings "front-$VERSION"

  compile life -fprofile-generate
  link life life.o
  check_endings "$VERSION"
  expect_work 10 "$VERSION/exit"
  expect_values 10
  expect_recovered 40 4 "$VERSION/early"
  expect_recovered 136 1 "$VERSION/fork"

  # The next process in a slot publishes what a killed one left.
  live "$VERSION/pool/%m" 10 kill
  live "$VERSION/pool/%m" 4
  expect_work 14 "$VERSION/pool"
  expect_values 14

  live "$VERSION/crowd/%m" crowd 200
  [[ ${#RUN[@]} != 0 ]] || live "$VERSION/crowd/%m" exec-crowd 200
  expect_files 1 "$VERSION/crowd"
  calls=$((${#RUN[@]} ? 200000 : 400000))
  expect_work "$calls" "$VERSION/crowd"
  expect_values "$calls"
  rm -r "$VERSION/crowd"
done

hone show --json "$VERSION/fork" >show.json
expect_equal "$(jq .unfinished show.json)" 1
hone show "$VERSION/fork" >show.txt 2>&1
expect_match show.txt 'did not (finish|end)|unfinished'
