# Shared by the tests of the profile runtime. VERSION picks clang and its llvm-profdata.
# shellcheck shell=bash disable=SC2034
. "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
ulimit -c 0
unset LLVM_PROFILE_FILE

VERSION=22
PROGRAMS=$TESTS/e2e/profile/programs
read -ra FLAGS < <(hone flags profile --target "$TARGET")

clang() { command "clang-$VERSION" "--target=$TARGET-linux-gnu" "$@"; }
profdata() { "llvm-profdata-$VERSION" "$@"; }

# compile NAME FLAG...: makes NAME.o, instrumented so that every function's first count is its calls.
compile() {
  local name=$1
  shift
  clang -O1 -fPIC -mllvm -pgo-instrument-entry "$@" -c "$PROGRAMS/$name.c" -o "$name.o"
}

# link OUTPUT ARG...
link() { clang -o "$@" -fprofile-generate "${FLAGS[@]}"; }

# live PATTERN WORD...: runs life, which must be silent and die only if it is told to.
live() {
  local pattern=$1 status=0
  shift
  { LLVM_PROFILE_FILE=$pattern run ./life "$@" 2>warnings; } 2>/dev/null || status=$?
  [[ $status == 0 || ${*: -1} =~ ^(kill|abort)$ ]] || die "life $*: status $status: $(<warnings)"
  [[ -n ${WARNS:-} ]] || expect_no_match warnings '^hone'
}

# expect_warning REGEX PATTERN WORD...: life says one thing, and runs on.
expect_warning() {
  WARNS=1 live "${@:2}"
  expect_match warnings "^hone: .*$1"
  expect_equal "$(wc -l <warnings)" 1
}

# read_profile PATH...: merges with llvm-profdata, which must not complain, into merged.txt.
read_profile() {
  profdata merge --text -o merged.txt "$@" 2>merge.err || die "$(<merge.err)"
  expect_equal "$(<merge.err)" ""
}

# From merged.txt. calls_of FUNCTION; targets_of FUNCTION gives "one:5 two:5".
calls_of() {
  awk -v name="$1" '/^# Counter Values:/ && found { getline; print; exit } $0 == name { found = 1 }' merged.txt
}
targets_of() {
  awk -v name="$1" -v RS= '$1 == name' merged.txt | { grep -E '^[^#].*:[0-9]+$' || true; } | sort | xargs
}

# expect_work CALLS PATH...: llvm-profdata finds that many calls of work().
expect_work() {
  read_profile "${@:2}"
  expect_equal "$(calls_of work)" "$1"
}

# expect_values CALLS: merged.txt has the targets of that many calls.
expect_values() { expect_equal "$(targets_of work)" "one:$(($1 / 2)) two:$(($1 / 2))"; }

# expect_recovered CALLS UNFINISHED PATH...: what hone merge finds.
expect_recovered() {
  hone merge --text --json -o merged.txt "${@:3}" >merge.json 2>merge.err || die "$(<merge.err)"
  expect_equal "$(calls_of work)" "$1"
  expect_values "$1"
  expect_equal "$(jq .unfinished merge.json)" "$2"
}

expect_files() { expect_equal "$(find "$2" -type f | wc -l)" "$1"; }
