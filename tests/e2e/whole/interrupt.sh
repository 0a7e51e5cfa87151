#!/usr/bin/env bash
# plain-only
# Ctrl-C leaves each output whole or missing, and no temporary file. strace sends the signal at each
# system call of a command that makes, writes or removes a file, or waits for a child.
. "$(dirname "$0")/../common.sh"
shopt -s nullglob dotglob
calls=mkdir,link,linkat,rename,unlinkat,write,fchmod,wait4,clone,clone3

clang-14 -O1 -g -Wl,--build-id "$TESTS/e2e/fleet/programs/visits.c" -o app
clang-14 -fprofile-generate "$TESTS/e2e/fleet/programs/visits.c" -o counting
LLVM_PROFILE_FILE=counts/%p ./counting 1
hone merge counts -o app.profdata

fresh() { rm -rf out tmp && mkdir out tmp; }
traced() { TMPDIR=$WORK/tmp env --default-signal=INT strace -qq -o trace.txt "$@" >/dev/null 2>errors.txt; }
is_whole() { cmp "whole/$1" "out/$1"; }

tried=()
# interrupt COMMAND ARGUMENT...: the outputs go in out/.
interrupt() {
  local call count when status file
  tried+=("$1")
  fresh
  traced -e trace=$calls hone "$@" || die "$(<errors.txt)"
  rm -rf whole && mv out whole
  grep -oE '^[a-z0-9]+\(' trace.txt | tr -d '(' | sort | uniq -c >counts.txt
  while read -r count call; do
    for when in $(seq "$count" | sed -n '1,2p;$p' | uniq); do
      fresh
      status=0
      # A shell of its own, as this one would take a child's death by SIGINT as its cue to stop.
      (trap : INT && traced -e trace="$call" -e inject="$call:signal=INT:when=$when" hone "$@" </dev/null) ||
        status=$?
      (($(grep -c "^$call(" trace.txt) >= when)) || continue # the count can vary
      [[ $status == 130 || $status == "${MAY_END:-130}" ]] || die "$*: status $status at $call $when"
      expect_equal "$* at $call $when: $(ls -A tmp)" "$* at $call $when: "
      for file in out/*; do
        is_whole "${file#out/}" || die "$*: a part of $file at $call $when"
      done
    done
  done <counts.txt
}

interrupt merge counts -o out/sum
interrupt profdata merge counts -o out/sum
interrupt show counts
interrupt diff counts app.profdata
interrupt export counts -o out/counts.pb.gz
interrupt report counts -o out/page.html
interrupt flags jit

hone instrument app -o app.counting
./app.counting 1
hone merge app.counting.profile --text -o app.fdata
hone optimize app -p app.fdata -o app.fast
interrupt instrument app -o out/app
interrupt optimize app -p app.counting.profile -o out/app --report out/page.html
interrupt tune app -o out/app --runs 0 -- {} 1
if can_mount; then
  # A bundle's manifest differs from one run to the next, in its stamps.
  is_whole() { hone status "out/$1" >/dev/null; }
  interrupt tune app -o out/bundle/ --runs 0 -- ./app 1
  is_whole() { cmp "whole/$1" "out/$1"; }
fi
# These write no output of their own, or a bundle as tune does.
# tests/e2e/bundle kills install and uninstall at every step.
tried+=(run install uninstall status refresh)
interrupt bolt app -o out/app --data app.fdata
interrupt perf2bolt app -p app.fdata -o out/app.fdata -w out/app.yaml
interrupt merge-fdata app.fdata -o out/sum
interrupt map app.fast 0x1000
interrupt verify app app.fast

# A heap profile is there to outlast its program, which decides what the signal means.
is_whole() { hone show "out/$1" >/dev/null; }
MAY_END=0 interrupt heap -o out/app.heap -- ./app 1

hone --help | sed -n '/^Commands:/,/^$/ s/^  \([^ ]*\).*/\1/p' | sort >commands.txt
printf '%s\n' "${tried[@]}" | sort -u | diff commands.txt -
