#!/usr/bin/env bash
# Plain samples give a binary that does the same and takes fewer jumps. Unfit recordings are refused.
. "$(dirname "$0")/common.sh"
. "$HERE/traced.bash"
export TMPDIR=$WORK/tmp
mkdir tmp
rounds=20000000

gcc -O2 -no-pie "$HERE/programs/misjudged.c" -o app
before=$(trace app)
# takes_fewer_jumps PROGRAM
takes_fewer_jumps() {
  local after
  after=$(trace "$1")
  cmp app.out "$1.out"
  ((after * 10 < before * 9)) || die "$1: taken jumps went from $before to $after"
}

record app.data -F 10000 ./app $rounds >expected.txt
hone optimize app -p app.data -o fast --json | jq -e '.estimated_from_samples and .optimized_percent > 99'
takes_fewer_jumps fast
hone optimize app -p app.data -o again -j 1 | grep 'estimated from samples'
cmp fast again

hone merge app.data --binary app -o app.profile
hone optimize app -p app.profile -o again >/dev/null
cmp fast again
step_samples() { hone export "$@" | awk '$1 == "step" { print $2 }'; }
hone merge app.data --weighted-input 2,app.data -b app -o thrice.profile
expect_equal "$(step_samples thrice.profile)" $((3 * $(step_samples app.data --metric samples)))
expect_failure 1 'name that binary with --binary' hone merge app.data -o no

hone tune --sample app -o tuned --runs 0 --json -- {} $rounds | jq -e '.optimization.estimated_from_samples'
takes_fewer_jumps tuned
expect_equal "$(ls -A tmp)" ''
expect_failure 1 'perf: cannot run it' env PATH="$HONE_BUILD" hone tune --sample app -o no -- {} 1

echo "a stripped PIE without a build id, through a pipe"
gcc -O2 -s -Wl,--build-id=none "$HERE/programs/misjudged.c" -o pie
record - sh -c "./pie $rounds >/dev/null" | hone optimize pie -p - -o pie.fast | tee summary
# One function gets nearly all samples, so the number of others that get one varies.
expect_match summary '^Optimized [1-6] functions?, with (99|100)\.'
./pie.fast $rounds | cmp - expected.txt

expect_failure 1 'pie did not run in it; the busiest binary that did is .*/app$' hone optimize pie -p app.data -o no

echo "samples of a tuned file count as the original's"
record fast.data -F 10000 ./fast $rounds >/dev/null
hone optimize app -p fast.data -o second --json | jq -e '.estimated_from_samples and .optimized_percent > 99'
takes_fewer_jumps second
mv fast deployed
expect_failure 1 'did not run in it' hone optimize app -p fast.data -o no
hone optimize app -p fast.data --old-binary deployed -o again >/dev/null
cmp second again
expect_failure 1 'the original binary, which is .*/app$' hone optimize deployed -p fast.data -o no

hone instrument app -o counting
./counting 1
expect_failure 1 'cannot combine a sampled' hone optimize app -p app.data -p counting.profile -o no
gcc -O1 "$HERE/programs/misjudged.c" -o app
expect_failure 1 'another build of app' hone optimize app -p app.data -o no
[[ ! -e no ]]
