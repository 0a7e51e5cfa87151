#!/usr/bin/env bash
# No match, however wrong, makes a wrong binary. With --stale, --shuffle pairs functions and blocks at
# random and invents their counts. SEEDS='1 500' tries that range instead.
# targets: x86_64 aarch64
. "$(dirname "$0")/common.sh"
read -r first last <<<"${SEEDS:-1 4}"

# check_pair COMPILER OLD_FLAGS NEW_FLAGS SOURCE...
# shellcheck disable=SC2086
check_pair() {
  echo "$*"
  "$1" -w $2 "${@:4}" "$PROGRAMS/main.c" -o old
  "$1" -w $3 "${@:4}" "$PROGRAMS/main.c" -o new
  rm -rf old.profile
  hone instrument old -o counting --profile old.profile/%m >/dev/null
  observe ./counting train >/dev/null
  observe ./new test >expected
  for seed in $(seq "$first" "$last"); do
    hone optimize new -p old.profile --stale --old-binary old --shuffle "$seed" -o wrong \
      --save-profile wrong.hprof >/dev/null
    expect_output expected ./wrong test
    # The ordinary passes trust the wrong counts.
    hone optimize new -p wrong.hprof -o wrong >/dev/null
    expect_output expected ./wrong test
    sha256sum <wrong.hprof
  done >profiles
  expect_equal "$(sort -u profiles | wc -l)" $((last - first + 1))
}

check_pair "$CC" '-O1 -s' '-O2 -s -fno-pie -no-pie' "$PROGRAMS/dispatch.c"
check_pair "$CXX" -Os -O2 "$PROGRAMS/exceptions.cc"
if [[ $TARGET == x86_64 ]]; then
  check_pair "$CC" -O1 -O2 "$PROGRAMS/by_hand.c" "$PROGRAMS/by_hand_x86_64.S"
fi
