# shellcheck shell=bash disable=SC2034
. "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

EXAMPLES=$TESTS/../examples
# Keeps perf's cache and the dumps inside the test's folder.
export HOME=$WORK JITDUMPDIR=$WORK/dumps
unset PERF_BUILDID_DIR DEBUGINFOD_URLS

# record FILE ARG...: samples user code with the one event that every machine has.
record() {
  local file=$1
  shift
  perf record -q --no-bpf-event -N -e cpu-clock:u -F 1000 -o "$file" "$@"
}

# The two print "COUNT NAME" for each function. perf 6.1 misnames some entries of the PLT, and
# may have no names for the vDSO.
tidy_counts() { grep -Ev '^(\[unknown\]|_init|.*@plt|__(vdso|kernel)_.*|clock_gettime|gettimeofday|time|getcpu)$' | sort | uniq -c; }
perf_counts() { perf script -G --no-demangle -F ip,sym -i "$@" | sed 's/^ *[0-9a-f]* //' | tidy_counts; }
hone_counts() {
  hone show --all --json "$@" | jq -r '.functions[] | .symbol as $name | range(.samples) | $name' |
    tidy_counts
}

# expect_same_counts FILE_FOR_HONE FILE_FOR_PERF
expect_same_counts() {
  hone_counts "$1" >hone.counts 2>hone.err
  perf_counts "$2" >perf.counts
  diff hone.counts perf.counts
  grep -v 'lack their outer callers' hone.err >other.err || true
  expect_no_match other.err warning
}

# Each takes the arguments of hone show. The line is FILE:LINE.
hottest_function() { hone show --json "$@" | jq -r '.functions[0].name'; }
hottest_line() { hone show --json "$@" | jq -r '.lines[0] | "\(.file | sub(".*/"; "")):\(.line)"'; }
