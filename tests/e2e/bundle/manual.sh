#!/usr/bin/env bash
# plain-only
# The commands about tuning and bundles in the README and the manual work as they stand.
. "$(dirname "$0")/common.sh"
root=$(realpath "$TESTS/..")

build_sample $SAMPLE
printf 'all:\n\t%s self 40 library 40\n' $SAMPLE/driver >Makefile
cp $SAMPLE/child app
cp $SAMPLE/libwork.so libapp.so
touch input.txt
install /dev/stdin train.sh <<<$'#!/bin/sh\nLD_PRELOAD=./libapp.so ./app library 1'
# The figure that it prints shows whether the server was tuned.
install /dev/stdin load-test.sh <<END
#!/bin/sh
echo ready
$SAMPLE/driver self 80
if [ "\$(./versions driver)" = tuned ]; then echo 'tps = 12.5'; else echo 'tps = 10.0'; fi
END
sudo() { "$@"; }
# Fewer measured runs, and none of the system's own files, keep the test short.
hone() {
  if [[ $1 == tune ]]; then command hone tune --runs 2 --min-share 20 "${@:2}"; else command hone "$@"; fi
}

# follow PAGE REGEX: runs the page's commands that match.
follow() {
  # shellcheck disable=SC2016
  sed -n '/^```sh$/,/^```$/ { /^```/d; p }' "$root/$1" | grep -E "$2" >commands.txt
  while read -r command; do
    eval "$command" </dev/null >log 2>&1 || die "$command failed: $(<log)"
    [[ $command != *'hone install'* ]] || expect_equal "$(./versions driver libwork.so)" 'tuned tuned'
  done <commands.txt
  expect_equal "$(./versions driver libwork.so)" 'original original'
}
follow README.md ' fast\b'
expect_equal "$(files_of fast) $(wc -l <commands.txt)" 'driver libwork.so 4'
follow docs/bundles.md .
expect_match fast.html '"type":"bundle"'
follow docs/tuning.md .
expect_equal "$(files_of pair), $(files_of server)" 'app libapp.so, driver'
expect_equal "$(./app.fast self 1)" "$(./app self 1)"
