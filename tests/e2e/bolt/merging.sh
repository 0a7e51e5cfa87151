#!/usr/bin/env bash
# The sums are merge-fdata's, and bad files are named.
# threads
. "$(dirname "$0")/common.sh"

# compare FOLDER HEADING...
compare() {
  python3 "$HERE/programs/random_fdata.py" "$1" "$1" 20 "${@:2}"
  merge-fdata-22 "$1"/* 2>/dev/null | sort >theirs
  merge-fdata "$1"/* >"$1.sum"
  sort "$1.sum" | diff theirs -
  for threads in 1 5; do hone merge -j $threads "$1" -o - | cmp - "$1.sum"; done
  merge-fdata <(merge-fdata "$1"/?.fdata) "$1"/??.fdata | cmp - "$1.sum"
}
compare branches
compare samples no_lbr
compare bolted boltedcollection
expect_failure 1 'it holds samples \(no_lbr\), but branches/.* holds branches' merge-fdata --skip-bad branches samples
expect_failure 1 "taken on BOLT's output" hone merge branches bolted -o sum
test ! -e sum

printf '1 f 2 1 g 0 1 10\n1 g a 1 g 1B 0 5\n' >good
printf '1 f 2 1 g 0 2 20\n1 g a 1 g 1b 0 10\n' >twice

echo "6,000 inputs, few of them open at once"
mkdir many
python3 -c 'import os
for i in range(6000): os.link("good", f"many/{i}.fdata")'
find many -type f >list
ulimit -n 32
for inputs in many '-f list' @list 'many/*'; do
  # shellcheck disable=SC2086
  expect_equal "$(merge-fdata $inputs)" $'1 f 2 1 g 0 6000 60000\n1 g a 1 g 1b 0 30000'
done
hone merge --weighted-input 2,good -o - | cmp - twice

echo "text in its other shapes"
printf '\xef\xbb\xbf1 f 2 1 g 0 1 10 \r\n\r\n1 g a 1 g 1b 0 5' >windows
merge-fdata windows good 2>warnings | cmp - twice
expect_match warnings 'windows: line 3 has no newline'
printf 'no_lbr cycles:u:\n1 f 2 3\n4 f 2 4 table 8 1\n' >memory
expect_equal "$(merge-fdata memory memory)" $'no_lbr cycles:u:\n1 f 2 6\n4 f 2 4 table 8 2'

echo '1 f 2 1 g 0 18446744073709551615 18446744073709551610' >large
merge-fdata large good >sum 2>warnings
expect_match sum '^1 f 2 1 g 0 18446744073709551615 18446744073709551615$'
expect_match warnings '1 sum was held at the largest count'

# refuses LAST_LINE REGEX: the sound lines before it add nothing either.
refuses() {
  printf '1 f 2 1 g 0 0 1\n1 only_here 0 1 g 0 0 1\n%b' "$1" >bad
  expect_failure 1 "^hone: bad: line 3$2" merge-fdata good bad good
  test ! -s failure.out
  merge-fdata --skip-bad good bad good 2>warnings | cmp - twice
  expect_match warnings "skipped bad: line 3$2"
  expect_match warnings 'merged 2 files, and skipped 1'
}
refuses '1 g a 1 g' ' is cut short: the file ends where a name and an offset should be'
refuses '1 g a 1 g 1b 0' ' is cut short'
refuses '1 g a 1 g 1b 0\n' ': expected a decimal count, but the line ends'
refuses '1 g a 1 g 1b 0 -5\n' ": expected a decimal count, not '-5'"
refuses '1 g a 1 g 1b 0 18446744073709551616\n' ': expected a count below 2\^64'
refuses '1 g 10000000000000000 1 g 1b 0 5\n' ': expected a hexadecimal offset'
refuses '1 g a 1 g 1b 0 51 f 2 1 g 0 1 10\n' ': expected the end of the line'
refuses '7 g a 1 g 1b 0 5\n' ': expected the kind of a symbol'
refuses '1 g\0 a 1 g 1b 0 5\n' ': expected a name'
refuses 'no_lbr\n' ': expected the kind of a symbol'

: >empty
expect_failure 1 '^hone: empty: the file is empty' merge-fdata good empty
expect_failure 1 '^hone: empty: the file is empty' hone merge empty good -o sum
expect_failure 1 'missing: cannot open' merge-fdata good missing
mkdir nothing
expect_failure 1 'no profile to merge' merge-fdata nothing
hone merge good empty bad --skip-bad -o sum --json >result.json 2>/dev/null
expect_equal "$(jq -c '[.kind, .entries, .merged_files, [.skipped_files[].file]]' result.json)" '["fdata",2,1,["empty","bad"]]'

echo "show and diff"
printf '%s\n' '1 main 5 1 _Z3hotv/a.cc/1 0 0 10' '1 _Z3hotv/a.cc/1 9 1 _Z3hotv/a.cc/1 2 0 30' >first
printf '%s\n' '1 main 5 1 _Z3hotv/1 0 0 10' '1 _Z3hotv/1 9 1 _Z3hotv/1 2 0 10' >second
expect_equal "$(hone show first | tail -n 2 | tr -s ' ')" $' 75.00% 30 10 hot()\n 25.00% 10 0 main'
expect_equal "$(hone diff first second --json | jq .overlap_percent)" 75
expect_equal "$(hone show memory --json | jq -c '[.form, .total_count, .functions[0].samples]')" '["samples",3,3]'
expect_failure 1 'memory: it holds samples' hone diff first memory
