#!/usr/bin/env bash
# Every kind of profile can be carried to the next release: tune's, fdata, and samples.
. "$(dirname "$0")/common.sh"

build_release 1 old
build_release 2 new -s
for input in train test; do observe ./new $input >new.$input; done

# works PERCENT PROFILE FLAG...
works() {
  hone optimize new -p "${@:2}" --stale -o fast --json >report.json
  expect_same new.train "$1" ./fast train
  expect_output new.test ./fast test
  expect_json report.json '.stale.unmatched_percent < 25'
}

hone tune old -o old.fast --runs 0 --save-profile tuned.hprof -- {} train >/dev/null 2>&1
works 99 tuned.hprof

hone merge tuned.hprof --text -o old.fdata >/dev/null
works 99 old.fdata --old-binary old

{ echo no_lbr && awk '$1 == 1 { print $1, $2, $3, $8 }' old.fdata; } >samples.fdata
works 90 samples.fdata --old-binary old
expect_json report.json .estimated_from_samples
hone optimize old -p samples.fdata -o old.fast --save-profile samples.hprof >/dev/null
hone merge --stale --binary new --weighted-input 2,samples.hprof -o carried.hprof >/dev/null
hone optimize new -p carried.hprof -o fast >/dev/null
expect_same new.train 90 ./fast train

echo "a function that training skipped is not optimized in the next release either"
build_release 2 named
hone tune old -o old.fast --runs 0 --skip evaluate --save-profile skipped.hprof -- {} train >/dev/null 2>&1
hone optimize named -p skipped.hprof --stale -o fast >/dev/null
copied_functions fast >copied
expect_match copied '^checksum$'
expect_no_match copied '^evaluate$'
