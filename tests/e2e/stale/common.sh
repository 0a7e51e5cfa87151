# shellcheck shell=bash
. "$(dirname "$0")/../rewrite/common.sh"

# build_release NUMBER OUT FLAG...
build_release() { "$CC" -O2 -DRELEASE="$1" "${@:3}" "$HERE/programs/releases.c" "$PROGRAMS/main.c" -o "$2"; }

# expect_json FILE CONDITION
expect_json() { jq -e "$2" "$1" >/dev/null || die "not $2 in $(jq -c 'del(.functions)' "$1")"; }

# expect_overlap PERCENT PROFILE PROFILE
expect_overlap() {
  hone diff "$2" "$3" --json >overlap.json
  expect_json overlap.json ".overlap_percent >= $1"
}
