#!/usr/bin/env bash
# Native code in every form of recording, and what is said of bad ones.
. "$(dirname "$0")/common.sh"

source=$HERE/programs/phases.c
gcc -g -O1 -fno-omit-frame-pointer "$source" -o app
gcc -g -shared -fPIC -DSPIN=in_first "$source" -o first.so
gcc -g -shared -fPIC -DSPIN=in_second "$source" -o second.so

# The vDSO has no file, and perf names it from its own.
tidy_counts() { grep -E '^(in_|after_exec|main)' | sort | uniq -c; }

check() {
  expect_same_counts "$1" "$1"
  expect_equal "$(grep -Ec ' (in_(thread|child|first|second)|after_exec)$' hone.counts)" 5
}

record plain.data ./app
check plain.data
expect_equal "$(hottest_line plain.data)" "phases.c:$(sed -n '/^SPINNER(after_exec/=' "$source")"
for options in "-z -g" "--buildid-mmap -s -d --sample-cpu" "--sample-identifier --call-graph dwarf"; do
  # shellcheck disable=SC2086
  record other.data $options ./app
  check other.data
done
record - -g ./app >piped.data
check piped.data
hone_counts - <piped.data | diff - perf.counts
hone show piped.data --json |
  jq -e '.functions | map({(.name): .}) | add | .main.total_samples >= .after_exec.samples'

record two.data -e task-clock/period=3000000/u ./app
hone show two.data --json --event task-clock >two.json
expect_equal "$(jq .samples two.json)" "$(perf script -i two.data -F event | grep -c task-clock)"
expect_failure 1 "no samples of 'cycles', only of cpu-clock:u, task-clock" hone show two.data -e cycles

record late.data ./app again
hone diff plain.data late.data --json |
  jq -e '.functions[0] | .name == "after_exec" and .percent_b > .percent_a + 20'

# A cut recording gives what is whole.
samples() { hone show --json "$1" 2>warning.txt | jq .samples; }
size=$(perf report --header-only -i plain.data | awk '/data (offset|size)/ { n += $NF } END { print n }')
head -c $((size - 1001)) plain.data >cut.data
whole=$(samples plain.data)
part=$(samples cut.data)
((part < whole && part > whole - 30)) || die "$part of $whole samples"
expect_match warning.txt 'cut.data: it is cut short'
head -c 60 plain.data >cut.data
expect_failure 1 'header is damaged or cut short' hone show cut.data

# Another build gives no names, unless the right one is named or is in perf's cache.
mv app recorded
gcc -O2 "$source" -o app
expect_equal "$(hottest_function plain.data 2>warning.txt)" '[unknown]'
expect_match warning.txt 'app: its build id is [0-9a-f]+, but the one recorded is'
expect_match warning.txt 'with --binary'
expect_equal "$(hottest_function plain.data --binary recorded)" after_exec
perf buildid-cache --add recorded
expect_equal "$(hottest_function plain.data)" after_exec
