#!/usr/bin/env bash
# The real perf shows the names, lines and callers of the two example JITs, and hone agrees with it.
# plain-only
. "$(dirname "$0")/common.sh"

most_common() { sort | uniq -c | sort -rn | sed -n '1s/^ *[0-9]* //p'; }

# check CHAIN LINE COMMAND...: the hottest stack begins with CHAIN, and the hottest line is LINE.
check() {
  local chain=$1 line=$2 function=${1%% *}
  shift 2
  record raw.data -F 500 -k mono --call-graph dwarf,1024 -- "$@" >/dev/null
  perf inject --jit -i raw.data -o injected.data

  perf script -i injected.data --no-inline -F ip,sym |
    awk 'NF { chain = chain $2 " "; next } chain { print chain; chain = "" }' | most_common >chain.txt
  expect_match chain.txt "^$chain "
  perf report -i injected.data --stdio -q --no-children -g none -S "$function" -s srcline >lines.txt
  expect_equal "$(awk 'NR == 1 { print $2 }' lines.txt)" "$line"
  perf annotate -i injected.data --stdio -l -s "$function" >annotated.txt
  expect_match annotated.txt "^ +[0-9.]+ +$line$"

  hone export raw.data --metric samples 2>/dev/null | sed 's/ [0-9]*$/;&/' |
    awk -v tail=";$(tr ' ' '\n' <<<"$chain" | tac | paste -sd';');" '{ all += $NF } index(";" $0, tail " ") { n += $NF } END { exit 3 * n < all }'
  expect_same_counts raw.data injected.data
  expect_same_counts injected.data injected.data
  expect_equal "$(hottest_function raw.data) $(hottest_line raw.data)" "$function $line"
}

emitter=("$HONE_BUILD/examples/jit_emitter" "$EXAMPLES/sums.calc")
check "shrink round start main" sums.calc:4 "${emitter[@]}"
check "shrink round start main" sums.calc:4 "${emitter[@]}" --move --fork
check shrink sums.calc:4 "${emitter[@]}" --move --no-unwind

# Without frame pointers, only the unwind tables lead from one function to the next.
clang-14 -O2 -g -fomit-frame-pointer -emit-llvm -c "$EXAMPLES/primes.c"
check "is_prime count_primes main main" primes.c:7 "$HONE_BUILD/examples/jit_llvm" primes.bc
check "is_prime count_primes main main" primes.c:7 "$HONE_BUILD/examples/jit_llvm" primes.bc \
  --orc --fork

# Frame pointers give hone the totals. It writes no files.
record chains.data -k mono -g -- "${emitter[@]}" >/dev/null
files=$(find . | sort)
hone show chains.data --json | jq -e '
  .functions | map({(.name): .}) | add | .start.total_samples >= .shrink.samples + .round.samples'
expect_equal "$(find . | sort)" "$files"
