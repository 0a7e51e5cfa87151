#!/usr/bin/env bash
# On the profiles of a real program, hone prints what each release's llvm-profdata does.
# plain-only
. "$(dirname "$0")/common.sh"

details=(--all-functions --counts --ic-targets --memop-sizes --topn=4 --binary-ids
  --detailed-summary --detailed-summary-cutoffs=900000)

# check NAME RELEASE SHOW_FLAG...
check() {
  local name=$1 release=$2
  same_as_llvm "$release" merge -j 1 --text "$name.raw" "$name-2.raw" \
    --weighted-input="5,$name.raw" -o -
  same_as_llvm "$release" show "${details[@]}" "${@:3}" "$name.raw"
  same_as_llvm "$release" overlap --value-cutoff=100 "--cs=${CS:-0}" "$name.raw" "$name-2.raw"
  "llvm-profdata-$release" merge "$name.raw" "$name-2.raw" -o theirs.indexed
  "links/llvm-profdata-$release" merge "$name.raw" "$name-2.raw" -o ours.indexed
  ((release < 19)) || cmp theirs.indexed ours.indexed
  expect_equal "$(word_at ours.indexed 8)" "$(word_at theirs.indexed 8)"
  expect_equal "$(as_text ours.indexed)" "$(as_text theirs.indexed)"
  same_as_llvm "$release" show "${details[@]}" "${@:3}" ours.indexed
}

for release in "${RELEASES[@]}"; do
  collect "ir$release" "$release" -O1 -fprofile-generate
  check "ir$release" "$release"
  collect "front$release" "$release" -fprofile-instr-generate
  check "front$release" "$release"
done
same_as_llvm 22 show --all-functions --text ir22.raw
same_as_llvm 22 show --covered front22.raw
same_as_llvm 22 show --value-cutoff=500 --list-below-cutoff --detailed-summary front22.raw
same_as_llvm 22 merge --text --function=branchy --no-function=Li1 front22.raw
printf '# old, new\nmain start\nabsent main\n' >names
printf '%s\n' start 1 1 5 main 1 1 7 >two.text
same_as_llvm 22 merge --text -r names two.text front22.raw
expect_match ours.out '^12$'
cp two.text 'with space'
printf -- '--text "with space"\r\nwith\\ space @inner' >arguments
echo front22.raw >inner
same_as_llvm 22 merge @arguments
echo @inner >inner
expect_failure 1 'inner: response files nest' hone profdata merge @arguments

collect mcdc 22 -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc
check mcdc 22
expect_match <(as_text mcdc.raw) 'Bitmap Byte Values'

collect bytes 22 -O1 -fprofile-generate -mllvm -pgo-block-coverage -mllvm -pgo-temporal-instrumentation
check bytes 22 --temporal-profile-traces

collect extras 22 -O1 -fprofile-generate -mllvm -enable-vtable-value-profiling \
  -mllvm -pgo-temporal-instrumentation -mllvm -pgo-instrument-entry
check extras 22 --show-vtables --temporal-profile-traces --profile-version
same_as_llvm 22 merge --text --keep-vtable-symbols --temporal-profile-max-trace-length=3 extras.raw
expect_match ours.out '^_ZTV6Square:[0-9]+$'
hone merge extras.raw -o extras.indexed
same_as_llvm 22 show --all-functions --show-vtables extras.indexed
expect_match theirs.out _ZTV6Square

hone merge ir22.raw -o first-pass.indexed
collect sensitive 22 -O1 -fprofile-use=first-pass.indexed -fcs-profile-generate
CS=1 check sensitive 22 --showcs
same_as_llvm 22 merge --text sensitive.raw first-pass.indexed
expect_equal "$(as_text sensitive.raw first-pass.indexed)" "$(<theirs.out)"

# One command takes the raw files of all four releases.
hone merge ir{14,16,19,22}.raw -o all.indexed 2>notes
expect_match notes 'several releases; assumed the oldest'
for release in "${RELEASES[@]}"; do
  "llvm-profdata-$release" merge --text "ir$release.raw" -o "$release.text"
done
same_as_llvm 22 merge --text {14,16,19,22}.text
expect_equal "$(llvm-profdata-14 merge --text all.indexed -o -)" "$(<theirs.out)"

# The verdict on inputs that are bad, empty, missing or unlike.
head -c 300 ir22.raw >cut.raw
: >empty.raw
printf ':fe\nf\n1\n1\n7\n' >declared.text
for mode in any all warn; do
  same_as_llvm 22 merge --text "--failure-mode=$mode" cut.raw ir22.raw empty.raw
  same_as_llvm 22 merge --text "--failure-mode=$mode" cut.raw
  same_as_llvm 22 merge --text "--failure-mode=$mode" ir22.raw missing.raw
done
same_as_llvm 22 merge --text empty.raw
same_as_llvm 22 show empty.raw
same_as_llvm 22 merge --text --weighted-input=0,ir22.raw
same_as_llvm 22 merge -o - ir22.raw --num-threads=1 --failure-mode any
same_as_llvm 22 merge --text declared.text ir22.raw
same_as_llvm 22 merge --text front22.raw ir22.raw
expect_match ours.err 'warning: ir22.raw: it has IR-level counters, but front22.raw has front-end'
expect_failure 1 'it has IR-level counters, but front22.raw' hone merge front22.raw ir22.raw -o sum
expect_failure 1 'it has one-byte counters, but ir22.raw' hone merge --skip-bad ir22.raw bytes.raw -o sum
test ! -e sum
