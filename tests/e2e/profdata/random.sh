#!/usr/bin/env bash
# On seeded random profiles, with mismatches, overflows and pseudo counts, hone gives the text and
# the verdict of each release's llvm-profdata. Set SEEDS for a longer run.
. "$(dirname "$0")/common.sh"

says_overflow() { grep -q overflow "$1" && echo yes || echo no; }

for release in "${RELEASES[@]}"; do
  mapfile -t seeds < <(seq "$release"00 $((release * 100 + ${SEEDS:-5} - 1)))
  random_profiles "$release" "$release" "${seeds[@]}"
  for seed in "${seeds[@]}"; do
    case=$release/$seed
    same_as_llvm "$release" merge -j 1 --text -f "$case.list" -o -
    grep -F mismatch theirs.err >>mismatches || true
    grep -F overflow theirs.err >>overflows || true
    expect_equal "$(says_overflow ours.err)" "$(says_overflow theirs.err)"

    "llvm-profdata-$release" merge -j 1 -sparse -f "$case.list" -o theirs.indexed 2>/dev/null
    "links/llvm-profdata-$release" merge -sparse -f "$case.list" -o ours.indexed 2>/dev/null
    "llvm-profdata-$release" merge --text ours.indexed -o ours.text
    same_as_llvm "$release" merge --text theirs.indexed -o -
    cmp ours.text theirs.out
    # Under one name, records come in an order of llvm-profdata's own.
    ((release < 19 || seed % 2)) || cmp ours.indexed theirs.indexed

    same_as_llvm "$release" show --all-functions --counts --ic-targets --memop-sizes \
      --detailed-summary --detailed-summary-cutoffs=1,500000,999999 "$case/0"
    # Release 14 leaves a saturated count out of its totals.
    if ((release > 14)) || ! grep -q '^18446744073709551615$' ours.text; then
      same_as_llvm "$release" show --function=f1 --counts --value-cutoff=3 --topn=7 theirs.indexed
    fi
    same_as_llvm "$release" overlap --function=f2 "$case/1" "$case/2"
  done
done
expect_match mismatches 'basic block count change'
expect_match mismatches 'value site count change'
expect_match mismatches 'bitmap size change'
expect_match overflows 'counter overflow'
