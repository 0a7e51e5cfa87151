# Shared by the tests of LLVM's MemProf files.
# shellcheck shell=bash disable=SC2034
. "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

PROGRAMS=$TESTS/e2e/memprof/programs
DEBUG=(-gmlt -fdebug-info-for-profiling)
STACKS=(-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls)

# build RELEASE OUTPUT FLAG...: app.cpp with LLVM's runtime.
build() {
  "clang++-$1" -O2 -fmemory-profile "${DEBUG[@]}" "${STACKS[@]}" "$PROGRAMS/app.cpp" -o "${@:2}"
}

# collect RAW COMMAND...
collect() {
  MEMPROF_OPTIONS=log_path=collected:${OPTIONS:-} "${@:2}"
  mv collected.* "$1"
}

# records FILE: an indexed file's records as llvm-profdata 22 reads them, sorted.
records() { llvm-profdata-22 show --memory "$1" | python3 "$PROGRAMS/records.py"; }

merge() { hone merge "$@" >merge.out 2>merge.err || die "$(<merge.err)"; }

# expect_allocations FILE SYMBOL COUNT [FLAG...]: in the contexts that pass through the function.
expect_allocations() {
  hone show --all --json "$1" "${@:4}" >shown.json 2>show.err || die "$(<show.err)"
  expect_equal "$2 $(jq --arg name "$2" \
    '[.contexts[] | select(any(.frames[]; .symbol == $name)).allocations] | add // 0' shown.json)" "$2 $3"
}
