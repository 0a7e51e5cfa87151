#!/usr/bin/env bash
# Folders, lists, pipes, and what is said of bad input.
. "$(dirname "$0")/common.sh"

collect app 22 -O1 -fprofile-generate
main_total() { hone show "$@" --json | jq '.functions[] | select(.name == "main").total_count'; }
once=$(main_total app.raw)

# Thousands of files, few of them open at once.
mkdir -p many/deeper
python3 -c 'import os
for i in range(3000): os.link("app.raw", f"many/deeper/{i}")'
: >many/empty
(ulimit -n 32 && hone merge many -o sum --json >result.json 2>notes)
expect_equal "$(jq -c '[.kind, .merged_files, .empty_files]' result.json)" '["llvm",3000,1]'
expect_match notes 'passed over 1 empty file'
expect_equal "$(main_total sum)" $((3000 * once))
expect_equal "$(main_total many)" $((3000 * once))

printf '\xef\xbb\xbf# a comment\r\n2,app.raw\r\n\r\n  app.raw' >list
# shellcheck disable=SC2002
cat app.raw | hone merge --input-list list <(cat app.raw) - -o sum
expect_equal "$(main_total sum)" $((5 * once))

as_text app.raw >plain.text
{ printf '\xef\xbb\xbf' && sed 's/$/\r\n/' plain.text; } | head -c -6 >windows.text
as_text windows.text | cmp - plain.text

# A damaged file adds nothing, even after a sound profile in it.
hone merge app.raw -o good.indexed
cp good.indexed sum
cat app-2.raw app-2.raw | head -c -8 >cut.raw
echo 'no profile' >notes.txt
expect_failure 1 '^hone: cut.raw: at offset [0-9]+: .*value data needs' hone merge app.raw cut.raw -o sum
expect_match failure.err 'leave such files out with --skip-bad'
cmp sum good.indexed
hone merge cut.raw notes.txt app.raw missing --skip-bad -o sum --json >result.json 2>warnings
cmp sum good.indexed
expect_equal "$(jq -r '[.skipped_files[].file] | sort | join(" ")' result.json)" 'cut.raw missing notes.txt'
expect_match warnings 'skipped cut.raw: at offset'
expect_failure 1 'none of the inputs can be read' hone merge cut.raw --skip-bad -o sum
expect_failure 1 'every input is empty' hone merge many/empty -o sum

# refuses FILE OFFSET VALUE REGEX
refuses() {
  cp "$1" bad
  patch_word bad "$2" "$3"
  expect_failure 1 "^hone: bad: at offset [0-9]+: $4" hone merge bad -o refused
  expect_failure 1 "^hone: bad: at offset [0-9]+: $4" hone show bad
  test ! -e refused
}
records=$((128 + $(word_at app.raw 16)))
counters=$((records + 64 * $(word_at app.raw 24)))
names=$((counters + 8 * $(word_at app.raw 40)))
refuses app.raw 8 12 'the raw version is 12, and hone reads 8 to 11'
refuses app.raw 24 $((1 << 60)) 'the function records section needs at least'
refuses app.raw 72 $((1 << 60)) 'the names section needs 1152921504606846976 bytes'
refuses app.raw "$records" 1 'no name has the name hash of function record 0'
refuses app.raw $((records + 16)) $((1 << 40)) 'the [0-9]+ counters of function record 0, .* not within'
refuses app.raw "$counters" $((1 << 57)) 'a counter is 144115188075855872'
refuses app.raw "$names" 0x0240808080808080 'a names block claims that 2 bytes unpack to 281474976710656'
refuses app.raw $((names + 16)) 0 'a compressed names block does not unpack'
refuses good.indexed 8 15 'the indexed version is 15'
refuses good.indexed 32 $((1 << 60)) 'the file ends, but the function table is to start'
refuses good.indexed "$(word_at good.indexed 32)" $((1 << 60)) 'the function table needs'

printf ':ir\nmain\n1\n2\n5\nmany\n' >bad.text
expect_failure 1 "bad.text: line 6: expected a counter, not 'many'" hone show bad.text
printf 'main\n1\n1000000000000\n5\n' >bad.text
expect_failure 1 'line 3: the number of counters is 1000000000000' hone show bad.text
expect_failure 1 'it is an ELF file' hone show app
expect_failure 2 'name the output' hone merge app.raw
expect_failure 1 '--sort is for|no figure|versions 7 to 14' hone merge app.raw --indexed-version 3 -o sum

# What is out of scope is refused by its name.
printf 'main:100:10\n 1: 10\n' >samples.text
llvm-profdata-22 merge --sample samples.text -o samples.binary
for file in samples.text samples.binary; do
  expect_failure 1 'it is a sample profile' hone profdata merge "$file" -o refused
  expect_failure 1 'it is a sample profile' hone show "$file"
done
expect_failure 1 'is for sample profiles' hone profdata merge --sample samples.text -o refused
expect_failure 2 'does not support .order.' hone profdata order app.raw
