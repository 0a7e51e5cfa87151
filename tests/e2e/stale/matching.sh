#!/usr/bin/env bash
# A profile of one release optimizes the next, without symbols and without the old binary.
# targets: x86_64 aarch64
. "$(dirname "$0")/common.sh"

build_release 1 old -s
build_release 2 new -s
train old
train new
optimize old --save-profile old.hprof
optimize new --save-profile fresh.hprof --json
mv old.original old.kept
rm old old.counting old.fast

expect_failure 1 'add --stale$' hone optimize new -p old.hprof -o stale
hone optimize new -p old.hprof --stale -o stale --save-profile carried.hprof --json >stale.json
expect_same new.train 99 ./stale train
expect_same new.test 90 ./stale test
expect_json stale.json '.stale | .exact_percent > 50 and .loose_percent > 0 and .unmatched_percent > 0 and
  (.exact_percent + .loose_percent + .unmatched_percent | round) == 100 and (.should_train_again | not)'
expect_json new.report 'has("stale") | not'
expect_overlap 80 carried.hprof fresh.hprof

echo "indirect targets carry over, although the table's order changed"
calls() { hone show "$1" --all --json | jq -c '[.functions[].calls | select(. > 100 and . < 5000)] | sort'; }
expect_equal "$(calls carried.hprof)" "$(calls fresh.hprof)"

echo "a profile of this very build needs no matching, and the number of threads does not matter"
hone optimize new -p fresh.hprof --stale -o same >summary
expect_no_match summary stale
cmp same new.fast
hone optimize new -p old.hprof --stale -o again -j 1 >summary
expect_match summary '^The stale profile matched [0-9.]+% exactly, [0-9.]+% loosely and [0-9.]+% not at all'
cmp again stale
hone optimize new -p carried.hprof -o again >/dev/null
cmp again stale

echo "profiles without signatures, as 0.1.0 wrote them, need the old binary"
hone merge old.profile -o plain.hprof
expect_equal "$(od -An -j8 -N1 -tu1 plain.hprof | xargs)" 1
for profile in plain.hprof old.profile; do
  expect_failure 1 'with --old-binary' hone optimize new -p $profile --stale -o none
  hone optimize new -p $profile --stale --old-binary old.kept -o again >/dev/null
  cmp again stale
done
hone merge plain.hprof --binary old.kept -o signed.hprof
cmp signed.hprof old.hprof

echo "several builds merge onto the newest, with weights"
hone merge --stale --binary new old.hprof --weighted-input 3,fresh.hprof -o both.hprof --json >merged.json
expect_json merged.json '.stale.exact_percent > 50'
most_calls() { hone show "$1" --json | jq '[.functions[].calls] | max'; }
expect_equal "$(most_calls both.hprof)" $((4 * $(most_calls fresh.hprof)))
expect_failure 1 'add --stale' hone merge old.hprof fresh.hprof -o none

echo "symbols on one side or both do no harm"
build_release 2 named
hone optimize named -p old.hprof --stale -o stale --json >named.json
expect_same new.train 99 ./stale train
build_release 1 old
train old
hone merge old.profile --binary old -o named.hprof
hone optimize named -p named.hprof --stale -o stale --json >named.json
expect_json named.json ".stale.unmatched_percent <= $(jq .stale.unmatched_percent stale.json)"

echo "another program's profile is refused"
"$CC" -O2 -s "$TESTS/e2e/perf/programs/misjudged.c" -o other
expect_failure 1 'old.hprof: it is a profile of another program' hone optimize other -p old.hprof --stale -o none
expect_failure 1 'take the place' hone optimize new -p old.hprof --stale -o none --save-profile new
[[ ! -e none ]]
