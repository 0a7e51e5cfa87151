#!/usr/bin/env bash
# fdata may hold samples in place of branches.
. "$(dirname "$0")/common.sh"

build_app dispatch.c "$CC" -O2
{ echo no_lbr cpu-clock && awk '$1 == 1 { print $1, $2, $3, $8 }' app.fdata; } >samples.fdata
llvm-bolt app -data samples.fdata -ba -o app.fast "${LAYOUT[@]}" >/dev/null 2>warnings
expect_no_match warnings warning
expect_same app.train 90 ./app.fast train
expect_output app.test ./app.fast test
expect_failure 1 'samples.fdata: it holds samples .* but app.fdata holds branches' \
  hone optimize app -p app.fdata -p samples.fdata -o none
expect_failure 1 'cannot combine a sampled' hone optimize app -p app.fdata.*.fdata -p samples.fdata -o none
printf 'no_lbr\n1 main 1000000 3\n1 gone 0 1\n1 main 0 1\n' >stray.fdata
expect_failure 1 '2 of 3 entries do not match' hone optimize app -p stray.fdata -o none
