#!/usr/bin/env bash
# What people read.
. "$(dirname "$0")/common.sh"

printf '%s\n' :ir _Z3hotv 1 2 60 20 'a.c;_ZL4warmv' 2 1 20 idle 3 1 0 gone 4 1 0 changed 5 1 0 >a.text
printf '%s\n' :ir _Z3hotv 1 2 60 40 'a.c;_ZL4warmv' 2 1 90 idle 3 1 0 new 4 1 10 changed 6 2 0 0 >b.text

hone show a.text >shown
expect_match shown 'functions +5, of which 2 ran'
expect_equal "$(tail -n 2 shown | tr -s ' ')" $' 80.00% 80 60 hot()\n 20.00% 20 20 a.c;warm()'
expect_equal "$(hone show a.text --top 1 --json | jq -c '[.total_count, [.functions[].symbol]]')" \
  '[100,["_Z3hotv"]]'
expect_equal "$(hone show a.text --all --json | jq '.functions | length')" 5

# The shares are 60, 20 and 20 in A, and 30, 20, 45 and 5 in B.
hone diff a.text b.text --json >result.json
expect_equal "$(jq -c '[.overlap_percent, .functions_in_both, .functions_only_in_a,
  .functions_only_in_b, .functions_with_changed_code]' result.json)" '[70,3,1,1,1]'
expect_equal "$(jq -r '[.functions[].name] | join(" ")' result.json)" 'hot() a.c;warm() new changed gone'
expect_match <(hone diff a.text b.text) 'new  \(only in B\)$'
hone merge a.text -o a.indexed
expect_match <(hone diff a.text a.indexed) 'Their counts are the same'

printf '%s\n' $'evil\e[2J"<' 1 1 7 >front.text
expect_no_match <(hone show front.text) $'\e'
expect_equal "$(hone show front.text --json | jq -r '.functions[0].symbol')" $'evil\e[2J"<'
expect_failure 1 'a.text: it has IR-level counters, but front.text' hone diff front.text a.text

# The two passes of context-sensitive PGO count the same work, so they are never added up.
printf ':csir\nwork\n1\n1\n%d\n\nwork\n1152921504606846977\n1\n%d\n' 100 7 >passes.txt
printf ':csir\nwork\n1\n1\n%d\n\nwork\n1152921504606846977\n1\n%d\n' 100 9 >later.txt
expect_equal "$(hone show --json passes.txt | jq -c '[.total_count, .context_sensitive.total_count]')" '[100,7]'
expect_equal "$(hone diff --json passes.txt later.txt |
  jq -c '[.differing_functions, .context_sensitive.total_count_b]')" '[0,9]'
expect_equal "$(hone export passes.txt), $(hone export passes.txt --metric cs_counts)" 'work 100, work 7'
