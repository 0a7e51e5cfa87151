#!/usr/bin/env bash
# The table in docs/counting.md lists exactly the system calls that the runtime can make, all of them
# are in systemd's @system-service, and traces show each only when the table allows it.
# targets: x86_64 aarch64
# plain-only
# shellcheck disable=SC2016
. "$(dirname "$0")/common.sh"

# documented REGEX: the calls in the rows whose first cell matches.
documented() {
  sed -n '/^## System calls/,/^## [^S]/p' "$TESTS/../docs/counting.md" |
    awk -F'|' -v when="$1" '$2 ~ when { print $3 }' | grep -oP '`\K[a-z_0-9]+(?=`)' | sort -u
}
documented . >listed

echo "the calls in the runtime's code"
echo '#include <sys/syscall.h>' | $CC -dM -E - | sed -n 's/^#define __NR_\(\w*\) \([0-9]*\)$/\2 \1/p' >names
echo '#include <sys/syscall.h>' | $CC -dM -E - | sed -n 's/^#define __NR3264_\(\w*\) \([0-9]*\)$/\2 \1/p' |
  sed 's/fstatat/newfstatat/' >>names
# Every call goes through system_call() with a constant, but for the signal return in assembly.
cat "$TESTS"/../runtime/{inject,store}/*.c "$TESTS/../runtime/store/system.h" |
  grep -oP '(SYSTEM_CALL|transfer)\(\KCALL_\w+' | sort -u >constants
grep -wFf constants "$TESTS/../runtime/store/system_$TARGET.h" | grep -oP '= \K\d+' >numbers
{ awk 'NR == FNR { name[$1] = $2; next } { print name[$1] }' names numbers && echo rt_sigreturn; } |
  sort -u | diff listed -

echo "systemd's set"
expand_set() {
  local name
  for name in $(systemd-analyze syscall-filter "$1" 2>/dev/null | sed '1d; /#/d'); do
    if [[ $name == @* ]]; then expand_set "$name"; else echo "$name"; fi
  done
}
expect_equal "$(expand_set @system-service | sort -u | comm -13 - listed)" ""

# trace PROGRAM ARG...: prints the name of each call.
trace() {
  if ((${#RUN[@]})); then "${RUN[@]}" -strace "$@" 2>log; else strace -f -o log "$@"; fi
  # Under qemu the lines of two processes can run into each other.
  grep -oFf <(awk '{ print $2 "(" }' names) log | tr -d '('
}

# added: the calls that the counting copy makes more often than the original.
added() {
  trace ./app.original | sort >original
  trace ./app.counting | sort | comm -13 original - | uniq
}

for linking in -Wl,-z,now -static; do
  echo "$linking"
  $CC -O2 $linking "$PROGRAMS"/{call,work}.c -o app
  count app
  rm -rf profile
  added >first
  expect_match first '^linkat$'
  expect_equal "$(documented 'Start-up|Joining|Creating' | comm -13 - first)" ""
  added >later
  expect_equal "$(documented 'Start-up|Joining' | comm -13 - later)" ""

  # From the request for a filter on, the two traces have the same calls.
  for version in original counting; do
    trace ./app.$version confine fork | sed '1,/^seccomp$/d' | sort >$version
  done
  expect_match original '^clone$'
  diff original counting
done
