# Sourced by the rewriter's tests. Their programs take "train" or "test": see programs/part.h.
# shellcheck shell=bash disable=SC2034
. "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
PROGRAMS=$TESTS/e2e/rewrite/programs
TOOL=$TARGET-linux-gnu
ulimit -c 0
seed=0
# The percentages that must run in copies: when counting, and on each input when optimized.
counted_share=100 trained_share=99 untrained_share=50

# observe PROGRAM ARG...: prints its output and exit status. Its standard error goes to ./errors.
observe() {
  local status=0
  { timeout 60 "${RUN[@]}" "$@" 2>errors; } 2>/dev/null || status=$?
  echo "status $status"
}

# expect_in_copies PERCENT: of the places that the last program to be observed went through.
expect_in_copies() {
  awk -v wanted="$1" '$1 == "places" { copies += $2; all += $2 + $3 }
    END { exit !(copies > 0 && 100 * copies >= wanted * all) }' errors ||
    die "less than $1% ran in copies: $(<errors)"
}

# expect_same EXPECTED PERCENT PROGRAM ARG...: it does what the file EXPECTED says, in copies.
expect_same() {
  observe "${@:3}" >actual
  diff "$1" actual || die "${*:3} differs from the original: $(<errors)"
  expect_in_copies "$2"
}

# expect_output EXPECTED PROGRAM ARG...: the same, for a program that does not say where it ran.
expect_output() {
  observe "${@:2}" >actual
  diff "$1" actual || die "${*:2} differs from the original: $(<errors)"
}

# train BINARY [PROGRAM]: leaves BINARY.{original,counting,profile,train,test}. The last two are what
# the original does. A library is run through PROGRAM.
train() {
  local binary=$1 program=./${2:-$1} input
  rm -rf "$binary.profile"
  cp "$binary" "$binary.original"
  for input in train test; do observe "$program" $input >"$binary.$input"; done
  expect_match "$binary.train" '^status 0$'
  expect_match "$binary.test" '^status [079]$'
  expect_match errors '^places 0 [1-9]'
  hone instrument "$binary.original" -o "$binary.counting" --profile "$PWD/$binary.profile/%m" >/dev/null
  cp "$binary.counting" "$binary"
  expect_same "$binary.train" "$counted_share" "$program" train
  HONE_PROFILE=$PWD/unused/%m expect_same "$binary.test" "$counted_share" "$program" test
  cp "$binary.original" "$binary"
}

# optimize BINARY [OPTION...]: from what train left, writes BINARY.fast.
optimize() { hone optimize "$1.original" -p "$1.profile" -o "$1.fast" "${@:2}" >"$1.report"; }

# check BINARY [PROGRAM]: it behaves the same when instrumented, optimized and laid out at random.
check() {
  local binary=$1 program=./${2:-$1}
  train "$@"
  optimize "$binary" --shuffle $((++seed))
  cp "$binary.fast" "$binary"
  expect_output "$binary.test" "$program" test
  optimize "$binary"
  cp "$binary.fast" "$binary"
  expect_same "$binary.train" "$trained_share" "$program" train
  expect_same "$binary.test" "$untrained_share" "$program" test
  cp "$binary.original" "$binary"
}

# check_build SOURCE COMPILER FLAG...: builds ./app from a part, and checks it.
check_build() {
  echo "$*"
  "${@:2}" -w "$PROGRAMS/$1" "$PROGRAMS/main.c" -o app
  check app
}

# check_stripped: checks ./app again without its symbols.
check_stripped() {
  echo "stripped"
  "$TOOL-strip" app
  check app
}

# address_of SYMBOL FILE: the lowest address with that name, which is the original's.
address_of() { "$TOOL-nm" -n "$2" | awk -v name="$1" '$3 == name && !seen++ { print "0x" $1 }'; }

# copied_functions FILE: the names of the symbols among the copies.
copied_functions() {
  "$TOOL-objdump" -t -j .hone.text "$1" | awk '/ F \.hone\.text/ { print $NF }' | sort -u
}
