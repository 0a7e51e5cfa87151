#!/usr/bin/env bash
# Profiles whose records and names stay in the binary.
. "$(dirname "$0")/common.sh"

for release in 19 22; do
  collect "sections$release" "$release" -fprofile-instr-generate -fcoverage-mapping \
    -mllvm -profile-correlate=binary
  same_as_llvm "$release" merge --text "--binary-file=sections$release" "sections$release"{,-2}.raw
  expect_match ours.out '^main$'
done
collect old 16 -g -O1 -fprofile-generate -mllvm -debug-info-correlate -mllvm -disable-vp
same_as_llvm 16 merge --text --debug-info=old old.raw old-2.raw -o -
collect dwarf 22 -g -O1 -fprofile-generate -mllvm -profile-correlate=debug-info \
  -mllvm -disable-vp
same_as_llvm 22 merge --text --debug-info=dwarf dwarf.raw dwarf-2.raw
expect_match ours.out '^main$'

# Among several binaries, the build id picks.
expect_equal "$(as_text -b old -b dwarf dwarf.raw dwarf-2.raw)" "$(<theirs.out)"
expect_match <(hone show dwarf.raw -b dwarf) ' main$'

expect_failure 1 'name the unstripped binary with --binary' hone merge dwarf.raw -o sum
expect_failure 1 "dwarf.raw: it has build id '[0-9a-f]+'.* but old has" hone merge dwarf.raw -b old -o sum
strip dwarf
expect_failure 1 'dwarf: it has no function records in its debug' hone merge dwarf.raw -b dwarf -o sum

# A front-end profile does not say that its records are in the debug information.
for release in 19 22; do
  collect "front$release" "$release" -g -fprofile-instr-generate -mllvm -profile-correlate=debug-info
  same_as_llvm "$release" merge --text "--debug-info=front$release" "front$release"{,-2}.raw
  expect_match ours.out '^main$'
done
expect_match <(hone show front22.raw -b front22) ' main$'
