#!/usr/bin/env bash
# Folded stacks and the real pprof give the figures that the program and perf say.
. "$(dirname "$0")/common.sh"

pprof=$(echo /usr/lib/go-1.19/pkg/tool/*/pprof)
# top FILE OPTION...: "FLAT CUMULATIVE NAME" for each function, from the file alone.
top() {
  "$pprof" -symbolize=none -top -nodefraction=0 "${@:2}" "$1" |
    sed -En 's/^ *([0-9]+)B? +[^ ]+% +[^ ]+% +([0-9]+)B? +[^ ]+% +/\1 \2 /p'
}

hone export app.heap >heap.folded
expect_match heap.folded ';main;void leak<long>\(int\) 800000$'
expect_match heap.folded ';main;void leak<short>\(int\) 14$'
hone export app.heap -o heap.pb.gz --metric inuse_objects
top heap.pb.gz >top.txt
expect_match top.txt '^100000 100000 void leak<long>\(int\)$'
expect_match top.txt '^0 100007 main$'
top heap.pb.gz -sample_index=alloc_space -unit=B -lines >top.txt
expect_match top.txt '^800000 800000 void leak<long>\(int\) .*/work.cc:8$'
expect_failure 1 'choose one of alloc_space, alloc_objects' hone export app.heap --metric cpu

samples=$(perf script -i perf.data -G -F ip,sym | grep -c ' spin$')
hone export perf.data --metric samples -o perf.folded
expect_match perf.folded ";main(;descend\(int, long\)){3};spin\(long\) $samples$"
hone export perf.data -o perf.pb.gz
top perf.pb.gz -sample_index=samples >top.txt
expect_match top.txt "^$samples $samples spin\(long\)$"
expect_match top.txt "^0 $samples descend\(int, long\)$"

hone export a.profraw --format pprof >counts.pb.gz
top counts.pb.gz >top.txt
expect_match top.txt '^1001 1001 spin\(long\)$'

printf '%s\n' :ir 'dir/file.c;odd name' 1 2 30 12 >odd.proftext
expect_equal "$(hone export odd.proftext)" 'odd name 42'
expect_failure 1 'not a profile' hone export app -o nothing.pb.gz
[[ ! -e nothing.pb.gz ]]
