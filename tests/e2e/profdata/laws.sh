#!/usr/bin/env bash
# A sum does not depend on the threads, on merging in parts, or on the format of the parts.
# threads
# plain-only
. "$(dirname "$0")/common.sh"

for release in 18 22 23; do
  random_profiles "rough$release" "$release" 1 2 3
  random_profiles "clean$release" "$release" 4 5 6 7 --clean
  for list in "rough$release"/*.list; do
    # Enough files for several batches.
    for _ in {1..70}; do cat "$list"; done >long.list
    for threads in 1 2 7; do
      hone merge -j "$threads" -f long.list -o "$threads.indexed" >/dev/null 2>"$threads.err"
    done
    cmp 1.indexed 2.indexed
    cmp 1.indexed 7.indexed
    cmp 1.err 7.err
  done
  for list in "clean$release"/*.list; do
    as_text -f "$list" >whole.text
    head -n 2 "$list" | hone merge -f - -o first.indexed --indexed-version 14 >/dev/null
    tail -n +3 "$list" | hone merge -f - -o rest.indexed --indexed-version 11 >/dev/null
    as_text first.indexed rest.indexed | cmp - whole.text
    as_text rest.indexed first.indexed | cmp - whole.text
    as_text whole.text | cmp - whole.text
  done
done

# No tool here reads raw 9 or 11, but the same seed gives the same counts as in raw 10.
for seed in 4 5 6 7; do
  llvm-profdata-22 merge -j 1 --text "clean22/$seed"/* -o expected.text
  as_text "clean18/$seed" | cmp - expected.text
  as_text "clean23/$seed" | cmp - expected.text
done

# A weight is so many copies, also for a value that is new to its site. A pseudo count stays one.
printf ':ir\nf\n1\n1\n5\n1\n1\n1\n1\n8:10\nhot\n1\n1\n18446744073709551615\n' >a.text
printf ':ir\nf\n1\n1\n5\n1\n1\n1\n1\n2:1\n' >b.text
expect_equal "$(as_text --weighted-input 2,a.text --weighted-input 3,b.text)" \
  "$(as_text a.text a.text b.text b.text b.text)"

printf 'f\n1\n2\n7\n18446744073709551000\n' >large.text
hone merge large.text large.text --text -o sum.text --json >result.json 2>warnings
expect_match sum.text '^18446744073709551613$'
expect_match warnings 'counter overflow; the first is f in large.text'
expect_equal "$(jq .overflows result.json)" 1
