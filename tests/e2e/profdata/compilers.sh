#!/usr/bin/env bash
# With no version given, each clang makes the same object from hone's file as from its own tool's,
# and llvm-cov the same report.
# plain-only
. "$(dirname "$0")/common.sh"

# compile RELEASE PROFILE OBJECT: any function that is discarded or unknown is an error.
compile() {
  cp "$2" used.profdata
  "clang++-$1" -O2 -fprofile-use=used.profdata -Werror -Wprofile-instr-out-of-date -c "$APP" -o "$3"
}

# check NAME RELEASE
check() {
  "llvm-profdata-$2" merge "$1.raw" "$1-2.raw" -o theirs.indexed
  hone merge "$1.raw" "$1-2.raw" -o "$1.indexed" 2>"$1.notes"
  compile "$2" theirs.indexed theirs.o
  compile "$2" "$1.indexed" ours.o
  cmp theirs.o ours.o
}

for release in "${RELEASES[@]}"; do
  collect "ir$release" "$release" -O2 -fprofile-generate
  check "ir$release" "$release"
  test ! -s "ir$release.notes"

  flags=(-fprofile-instr-generate -fcoverage-mapping)
  ((release < 19)) || flags+=(-fcoverage-mcdc)
  collect "front$release" "$release" "${flags[@]}"
  check "front$release" "$release"
  "llvm-cov-$release" export "front$release" -instr-profile theirs.indexed >theirs.json
  "llvm-cov-$release" export "front$release" -instr-profile "front$release.indexed" >ours.json
  cmp theirs.json ours.json
  expect_equal "$(jq '.data[0].totals.functions.covered > 5' ours.json)" true
done

# The profile does change the object.
clang++-22 -O2 -c "$APP" -o plain.o
! cmp -s plain.o ours.o || die "the profile had no effect"

# Clang 19 and 22 write the same raw version, but the front end's hashes depend on the indexed one.
expect_equal "$(word_at front19.indexed 8)" 12
expect_equal "$(word_at front22.indexed 8)" 13
test ! -s front19.notes
expect_match front22.notes 'assumed clang 22 or later.*--clang 19'
hone merge front22.raw --clang 19 -o wrong.indexed
expect_failure 1 'out of date' compile 22 wrong.indexed wrong.o

# The text has the same hashes, and a merged file keeps its version.
as_text front22.raw >front22.text
hone merge front22.text -o again.indexed
compile 22 again.indexed ours.o
hone merge front19.indexed -o again.indexed
cmp front19.indexed again.indexed

# Every version that a release's tool reads says the same.
for version in 7 8 9 10 11 12 13; do
  hone merge ir22.raw --indexed-version "$version" -o versioned.indexed
  expect_equal "$(hone show versioned.indexed --json | jq .version)" "$version"
  expect_equal "$(llvm-profdata-22 merge --text versioned.indexed)" "$(as_text ir22.raw)"
done
hone merge front22.raw --clang 16 -o old.indexed 2>notes
expect_match notes 'version 9 has no room for the MC/DC bitmaps'
llvm-profdata-16 show old.indexed
