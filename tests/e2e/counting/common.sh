# Sourced by the tests of what a counting copy does inside a process.
# shellcheck shell=bash
. "$(dirname "${BASH_SOURCE[0]}")/../rewrite/common.sh"
PROGRAMS=$TESTS/e2e/counting/programs

# count FILE...: keeps each as FILE.original, and writes FILE.counting.
count() {
  local file
  for file; do
    cp "$file" "$file.original"
    hone instrument "$file.original" -o "$file.counting" --profile "$PWD/profile/$file/%m.hraw" >/dev/null
  done
}

# use original|counting FILE...
use() {
  local file
  for file in "${@:2}"; do cp "$file.$1" "$file"; done
}

# compare 'FILE...' COMMAND...: it does the same with the files' counting copies as without them.
compare() {
  local files
  read -ra files <<<"$1"
  use original "${files[@]}"
  observe "${@:2}" >expected
  use counting "${files[@]}"
  rm -rf profile
  expect_output expected "${@:2}"
}

# totals PROFILE: prints the calls of work(), the processes, and the children without a slot.
totals() {
  { hone merge --json "$1" -o merged && hone show --json --all merged; } 2>/dev/null | jq -rs \
    '[(.[1].functions[] | select(.name == "work") | .calls), .[1].processes, .[0].sharing_children // 0] | join(" ")'
}
