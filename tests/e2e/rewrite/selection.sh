#!/usr/bin/env bash
# --skip, --only and --max-functions choose what is copied.
# targets: x86_64 aarch64
# sanitized-targets: x86_64
. "$(dirname "$0")/common.sh"

$CC -O2 -w "$PROGRAMS"/{dispatch,main}.c -o app
train app

# copied OPTION...: the functions that get copies. The program must still work.
copied() {
  optimize app "$@"
  expect_output app.test ./app.fast test
  copied_functions app.fast | sed 's/\..*//' | sort -u | xargs
}

expect_equal "$(copied --only split_switch)" split_switch
expect_equal "$(copied --only 'goto_by_*' --only "$(address_of twin_a app),exercise")" \
  "exercise goto_by_address goto_by_difference twin_a"
expect_equal "$(copied --only 'goto_*' --skip goto_by_address,goto_threaded)" \
  "goto_by_difference goto_compared"
expect_equal "$(copied --only "$(address_of twin_a app)-$(printf %#x $(($(address_of twin_a app) + 1)))")" twin_a
expect_failure 1 "no function matches '0x0-0xz'" optimize app --only 0x0-0xz
all=$(copied)
expect_equal "$(copied --only 0x0-)" "$all"
expect_equal "$(copied --skip split_switch)" "${all/ split_switch/}"
expect_match app.report 'split_switch.*--skip'
expect_failure 1 "no function matches 'split_swicth'" optimize app --skip split_swicth

echo "each step of the limit adds one function, so that bisecting works"
previous=()
for limit in 1 2 3 4 5; do
  read -ra names <<<"$(copied --max-functions $limit --fold=off)"
  expect_equal ${#names[@]} $limit
  for name in "${previous[@]}"; do [[ " ${names[*]} " == *" $name "* ]] || die "$name was dropped"; done
  previous=("${names[@]}")
done

hone instrument app -o app.counting --only split_switch --profile some/%m >/dev/null
expect_same app.test 1 ./app.counting test
expect_equal "$(copied_functions app.counting | sed 's/\..*//' | sort -u)" split_switch
