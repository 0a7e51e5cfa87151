#!/usr/bin/env bash
# A stack is right whatever the stack before it was: deeper, shallower, or alike but for one frame.
# targets: x86_64 aarch64
# plain-only
. "$(dirname "$0")/common.sh"
$CC -O2 -w -fno-builtin -fno-optimize-sibling-calls -o paths "$PROGRAMS/paths.c"

for case in '1 0' '5 150' '64 0' '1024 0'; do
  read -r depth threads <<<"$case"
  HONE_HEAP_DEPTH=$depth record profile 0 ./paths "$depth" "$threads"
  read -r allocations wrong < <(jq -r '[.contexts[] | select(.frames[0].symbol | test("^f[1-4]$"))
    | .expected = .allocations * reduce (.frames[].symbol | {f1: 1, f2: 2, f3: 3, f4: 4}[.] // empty) as $digit
        (0; (. * 7 + $digit) % 1009)]
    | "\(map(.allocations) | add) \(map(select(.bytes != .expected)) | length)"' heap.json)
  ((allocations > 300)) || die "only $allocations allocations"
  expect_equal "$wrong" 0
done
