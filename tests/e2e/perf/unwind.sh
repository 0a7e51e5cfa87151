#!/usr/bin/env bash
# Stacks that perf record --call-graph dwarf copied are unwound as perf script unwinds them.
. "$(dirname "$0")/common.sh"
. "$HERE/stacks.bash"

gcc -O2 -fomit-frame-pointer "$HERE/programs/deep.c" -o app
record perf.data --call-graph dwarf ./app
hone export perf.data --metric samples >hone.folded 2>hone.err
expect_no_match hone.err warning
for stack in '^_start;.*;main;realigned;spin ' ';worker;sort;.*;compare ' ';main;read_clock;[^;]*clock_gettime[^;]*;' \
  ';main;.*raise;.*;handler;spin ' ';main(;recurse){4};spin '; do
  expect_match hone.folded "$stack"
done
perf script -i perf.data --no-inline --no-demangle -F ip,sym | fold_perf_script >perf.folded
# perf cannot unwind from the vDSO without its cache.
grep -v -e read_clock -e vdso hone.folded >comparable.folded
read -r samples same longer < <(compare_stacks comparable.folded perf.folded)
((samples > 100 && 100 * (same + longer) >= 97 * samples)) || die "$same and $longer of $samples stacks agree"

# Stacks that are deeper than the copy are counted, and the warning names the remedy.
record short.data --call-graph dwarf,4096 ./app 20
hone show short.data --json 2>hone.err | jq -e '.incomplete_stacks > .samples / 2'
expect_match hone.err '[0-9]+% of the stacks lack their outer callers, because perf copied too little'
record long.data -z --call-graph dwarf,32768 ./app 20
hone export long.data >hone.folded
expect_match hone.folded ';main(;recurse){21};spin '

# Kernel frames follow the user frames, and have names if a symbol list has addresses.
perf record -q --no-bpf-event -N -e cpu-clock -F 1000 --call-graph dwarf -o kernel.data ./app
if perf script -i kernel.data -F ip,sym | grep syscall >/dev/null; then
  hone export kernel.data >hone.folded
  expect_match hone.folded ';main;call_kernel;[^;]*getppid;.*(syscall|svc)'
  sed 's/_syscall/_saved_syscall/' /proc/kallsyms >saved.txt
  hone export kernel.data --kallsyms saved.txt >hone.folded
  expect_match hone.folded '_saved_syscall'
  # --kcore saves the list in the recording's folder, but needs a /proc/kcore.
  perf record -q --no-bpf-event -N -e cpu-clock -F 1000 --threads -o folder.data ./app
  mkdir folder.data/kcore_dir
  cp saved.txt folder.data/kcore_dir/kallsyms
  hone show folder.data --all >functions.txt
  expect_match functions.txt '_saved_syscall'
  sed 's/^[0-9a-f]*/0000000000000000/' /proc/kallsyms >hidden.txt
  hone export kernel.data --kallsyms hidden.txt >hone.folded 2>hone.err
  expect_match hone.folded ';main;call_kernel;[^;]*getppid;\[kernel\]'
  expect_match hone.err "hidden.txt: .*the kernel's frames have no names"
else
  echo "this user may not sample the kernel" >&2
fi
