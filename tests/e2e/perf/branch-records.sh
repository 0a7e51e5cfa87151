#!/usr/bin/env bash
# targets: x86_64 aarch64
# Branch records give the counts that instrumenting does, and a binary that takes fewer jumps.
. "$(dirname "$0")/common.sh"
. "$HERE/traced.bash"

$CC -O2 -no-pie "$HERE/programs/misjudged.c" -o app
before=$(trace app)
# The real perf reads the made-up recording.
(($(perf script -i app.branches -F brstack | wc -w) > before))

hone optimize app -p app.branches -o fast --json >recorded.json
after=$(trace fast)
cmp app.out fast.out
((after * 4 < before * 3)) || die "taken jumps went from $before to $after"

hone instrument app -o counting
run ./counting 2000
hone optimize app -p counting.profile -o exact --json >exact.json
((after * 100 <= $(trace exact) * 105))
jq -es 'all(.[0].before, .[0].after; .calls > 0) and (map(.before) as [$a, $b] |
  all("instructions", "calls", "indirect_calls", "taken_branches", "forward_branches";
    ($a[.] / $b[.] - 1 | fabs) < 0.05))' recorded.json exact.json || die "$(jq -c .before ./*.json)"

echo "the records of a tuned file give the original's counts"
hone optimize app -p fast.branches -o second --json >mapped.json
(($(trace second) * 100 <= after * 105))
cmp app.out second.out
jq -es 'map(.before) as [$a, $b] | all("instructions", "calls", "taken_branches", "forward_branches";
  ($a[.] / $b[.] - 1 | fabs) < 0.05)' mapped.json exact.json || die "$(jq -c .before mapped.json exact.json)"
