#!/usr/bin/env bash
# A kill at any moment leaves files that merge, and a pool that takes later runs.
# plain-only
. "$(dirname "$0")/common.sh"
$CC -O1 -o killer "$PROGRAMS/killer.c"

check_pool() {
  read_profile "$1"
  local before
  before=$(calls_of work)
  live "$1/%m" 10
  expect_work $((${before:-0} + 10)) "$1"
  hone merge -o merged.profdata "$1" >/dev/null 2>&1
  expect_files 1 "$1"
}

for VERSION in 14 22; do
  compile life -fprofile-generate
  link life life.o
  words=(100 write 100 '(' 100 ')')
  LLVM_PROFILE_FILE=$VERSION/pool/%m ./killer 1 300 ./life "${words[@]}"
  check_pool "$VERSION/pool"
  # Here every kill meets a file that is being made, or is growing.
  LLVM_PROFILE_FILE=$VERSION/new/%p-%m ./killer 2 100 ./life "${words[@]}"
  LLVM_PROFILE_FILE=$VERSION/new/%9999m ./killer 3 100 ./life "${words[@]}"
  read_profile "$VERSION/new"
  hone merge -o merged.profdata "$VERSION/new" >/dev/null 2>&1

  # Chance seldom hits the gaps between the writes that add a slot, so each is tried in turn.
  for write in 1 2 3 4; do
    folder=$VERSION/growing-$write
    live "$folder/%m" 10
    LLVM_PROFILE_FILE=$folder/%m strace -f -o trace -e trace=pwrite64 \
      -e "inject=pwrite64:signal=KILL:when=$write" ./life '(' 4 ')'
    expect_match trace 'killed by SIGKILL'
    expect_work 10 "$folder"
    expect_recovered 10 0 "$folder"
    live "$folder/%m" '(' 4 ')'
    expect_work 14 "$folder"
    expect_no_match merged.txt growing
  done
done
