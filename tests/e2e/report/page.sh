#!/usr/bin/env bash
# The page is one file that needs no network, and keeps to its size however large the profile.
. "$(dirname "$0")/common.sh"

hone report app.heap perf.data a.profraw -o page.html
expect_no_match page.html '(src|href)="[^d]|https?:|url\('
expect_no_match page.html '"merged":'

awk 'BEGIN { print ":ir"; for (i = 1; i <= 40000; i++) printf "f%0300d\n1\n1\n%d\n", i, i }' >large.proftext
hone report large.proftext -o page.html
(($(stat -c %s page.html) < 10000000))
expect_match page.html '"merged":\{"paths":[1-9]'

gcc -O2 "$TESTS/e2e/perf/programs/misjudged.c" -o app
expect_failure 1 'no/page.html' hone tune app -o out --report no/page.html -- touch ran {}
expect_failure 1 'a file of its own' hone tune app -o out --report ./app -- touch ran {}
[[ ! -e ran && ! -e out ]]
