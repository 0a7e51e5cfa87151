#!/usr/bin/env bash
# hone and BOLT read each other's YAML profiles, of this build and of an earlier one.
. "$(dirname "$0")/common.sh"

# taken TOOL PROFILE FLAG...: optimizes app, and prints the taken branches before.
taken() {
  "$1" app --data "$2" "${LAYOUT[@]}" --dyno-stats -o app.bolt "${@:3}" >log 2>&1 || die "$(<log)"
  statistic log 'taken branches' | sed -n 1p
}

for source in "exceptions.cc $CXX" "../../stale/programs/releases.c $CC -DRELEASE=1"; do
  # shellcheck disable=SC2086
  build_app $source -O2 -Wl,--emit-relocs
  theirs=$(taken llvm-bolt-22 app.fdata -w theirs.yaml)
  taken llvm-bolt app.fdata.*.fdata -w ours.yaml >/dev/null
  ours=$(taken llvm-bolt app.fdata)
  expect_near "$(taken llvm-bolt-22 ours.yaml)" "$theirs" 1
  expect_no_match log 'stale|ERROR'
  for profile in theirs.yaml ours.yaml; do
    expect_near "$(taken llvm-bolt $profile)" "$ours" 1
    expect_no_match log warning
    expect_sound app.bolt
  done
done
sed '/^ *hash: .*\r*$/ { /^        /d }' theirs.yaml >unhashed.yaml
expect_near "$(taken llvm-bolt unhashed.yaml)" "$ours" 1

echo "sums"
merge-fdata theirs.yaml ours.yaml -o sum.yaml
merge-fdata-22 theirs.yaml theirs.yaml >doubled.yaml 2>/dev/null
expect_near "$(taken llvm-bolt-22 sum.yaml)" $((2 * theirs)) 1
expect_near "$(taken llvm-bolt doubled.yaml)" $((2 * ours)) 1
hone diff sum.yaml theirs.yaml --json | jq -e '.overlap_percent > 90'
expect_match <(hone show ours.yaml) checksum
expect_failure 1 'ours.yaml: it is in YAML, but app.fdata is not' merge-fdata ours.yaml app.fdata -o none

echo "the next release"
build_app ../../stale/programs/releases.c "$CC" -DRELEASE=2 -O2 -Wl,--emit-relocs
fresh=$(taken llvm-bolt app.fdata -w new.yaml)
taken llvm-bolt theirs.yaml >/dev/null
expect_match log 'warning: theirs.yaml: [0-9]+ of its [0-9]+ functions, .* do not fit app'
expect_match log 'infer-stale-profile'
for profile in theirs.yaml ours.yaml; do
  expect_near "$(taken llvm-bolt $profile --infer-stale-profile)" "$fresh" 25
  expect_match log '^The stale profile matched'
  expect_sound app.bolt
done
expect_near "$(taken llvm-bolt-22 ours.yaml --infer-stale-profile)" "$(taken llvm-bolt-22 theirs.yaml --infer-stale-profile)" 25
expect_match log 'inferred profile for [1-9]'
expect_failure 1 'new.yaml: its function .* differs' merge-fdata ours.yaml new.yaml -o none
strip app -o stripped
expect_failure 1 'stripped has no symbols' hone optimize stripped -p new.yaml -o none

echo "text as people save it, and damage"
{ printf '\xef\xbb\xbf' && sed 's/$/ \r/; 3s/^/\r\n/' new.yaml | head -c -3; } >saved.yaml
expect_equal "$(taken llvm-bolt saved.yaml)" "$(taken llvm-bolt new.yaml)"
head -n 40 new.yaml >cut.yaml
expect_failure 1 'cut.yaml: line [0-9]+: it is cut short' hone optimize app -p cut.yaml -o none
sed 's/nblocks: .*/nblocks: many/' new.yaml >bad.yaml
expect_failure 1 'bad.yaml: line [0-9]+: expected a whole number' hone show bad.yaml
{ head -n 4 new.yaml && printf '  deep: ' && printf '[%.0s' {1..5000}; } >deep.yaml
expect_failure 1 'nested more than 32' hone show deep.yaml
[[ ! -e none ]]
