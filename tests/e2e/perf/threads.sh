#!/usr/bin/env bash
# Views and filters by process and thread, groups of events, and recordings that are folders.
. "$(dirname "$0")/common.sh"

gcc -O2 "$HERE/programs/deep.c" -o app
cp app twin
record perf.data -g sh -c './app; ./twin 1; exit'
perf script -i perf.data -G -F comm,pid,tid | awk '{ print $1, $2 }' | sort | uniq -c >perf.threads
# A thread that renames itself has its last name in hone, and each name in turn in perf.
samples_of() { awk -v id="$1" '$3 ~ id && $2 != "sh" { n += $1 } END { print n }' perf.threads; }

hone show perf.data --by thread --json >threads.json
read -r pid tid samples < <(jq -r '.groups[] | select(.thread == "sorter" and .process == "app") | "\(.pid) \(.tid) \(.samples)"' threads.json)
expect_equal "$samples" "$(samples_of "^$pid/$tid$")"
jq -e '([.groups[].samples] | add) == .samples' threads.json
expect_equal "$(hone show perf.data --thread 'sort*' --json | jq .samples)" "$samples"
expect_equal "$(hone show perf.data --thread "$tid" --json | jq .samples)" "$samples"
expect_equal "$(hone show perf.data --process app --json | jq .samples)" "$(samples_of "^$pid/")"
hone show perf.data --by process >processes.txt
expect_match processes.txt '% +[0-9]+  twin \(pid [0-9]+\): [0-9]+% in spin$'
hone export perf.data --by thread >stacks.txt 2>/dev/null
expect_match stacks.txt "^app \(pid $pid\);sorter \(tid $tid\);"
hone diff perf.data perf.data --by thread --json |
  jq -e --argjson n "$samples" '.groups[] | select(.thread == "sorter") | .samples_a == $n and .samples_b == $n'
expect_failure 1 'no thread matches --thread' hone show perf.data --thread nobody

# A sample of a group's leader counts for every member.
perf record -q --no-bpf-event -N -c 1000000 -e '{cpu-clock,page-faults,task-clock}:Su' -o group.data ./app 3
for event in cpu-clock page-faults task-clock; do
  expected=$(perf script -i group.data -F event,period | awk -v event=$event '$2 ~ event { n++; sum += $1 } END { print n, sum }')
  expect_equal "$(hone show group.data --event $event --json | jq .samples)" "${expected% *}"
  expect_equal "$(hone export group.data --event $event 2>/dev/null | awk '{ sum += $NF } END { print sum }')" "${expected#* }"
done
expect_failure 1 'cpu, samples, page-faults.*, task-clock' hone export group.data --metric none

for options in --threads "--threads -z"; do
  rm -rf folder.data folder.data.old
  # shellcheck disable=SC2086
  record folder.data $options ./app
  expected=$(perf script -i folder.data -F event | wc -l)
  expect_equal "$(hone show folder.data --json | jq .samples)" "$expected"
  expect_equal "$(hone show folder.data/data --json | jq .samples)" "$expected"
done
hone merge folder.data --binary app -o app.profile
hone optimize app -p folder.data -o app.fast
