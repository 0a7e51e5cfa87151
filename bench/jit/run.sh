#!/usr/bin/env bash
# run.sh BUILD [show|announce]: hone show beside perf inject, and libhone-jit beside LLVM's listener.
# BUILD was configured with -DHONE_TESTS=ON. Figures are medians of alternating runs.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
build=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export HOME=$work JITDUMPDIR=$work/dumps

median() { sort -g | awk '{ value[NR] = $1 } END { print value[int((NR + 1) / 2)] }'; }
column() { cut -d' ' -f"$2" "$1" | median; }

# measure FILE COMMAND...: appends "CPU-SECONDS PEAK-KIB".
measure() {
  python3 -c '
import os, subprocess, sys
child = subprocess.Popen(["time", "-f", "%M", "-o", "peak"] + sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
assert status == 0
print(usage.ru_utime + usage.ru_stime, open("peak").read().strip())' "${@:2}" >>"$1"
}

# compare_show FUNCTIONS ROUNDS
compare_show() {
  rm -rf dumps ./*.times
  awk -v n="$1" 'BEGIN {
    for (i = 1; i <= n; i++) print "def f" i "\nadd 1000000007\ndivide 3" (i > 1 ? "\ncall f" i - 1 " 1" : "")
    print "def start\ncall f" n, int(5e7 / n) }' >many.calc
  perf record -q -k mono -e cpu-clock -o raw.data \
    "$build/examples/jit_emitter" many.calc --no-unwind >/dev/null
  for ((round = 0; round < $2; round++)); do
    measure hone.times "$build/hone" show raw.data
    measure perf.times perf inject --jit -i raw.data -o injected.data
    rm -rf injected.data .debug/"$work"
    find dumps -name 'jitted-*' -delete
  done
  echo "$1 $(column hone.times 1) $(column perf.times 1) $(column hone.times 2) $(column perf.times 2)" |
    awk '{ printf "%6d functions: hone show %.3f s, %.1f MiB; perf inject %.2f s, %.0f MiB; %.0f times as fast, 1/%.0f of the memory\n",
           $1, $2, $4 / 1024, $3, $5 / 1024, $3 / $2, $5 / $4 }'
}

c_function() { printf 'int f%d(int n)\n{\nint s = 0;\nwhile (n--)\ns += s / (n + %d) + 1;\nreturn s;\n}\n' "$1" "$1"; }

# compare_announce TITLE FUNCTIONS OBJECT...
compare_announce() {
  rm -f ./*.times
  for ((round = 0; round < 15; round++)); do
    for listener in none llvm hone; do ./link_objects $listener "${@:3}" >>$listener.times; done
    rm -rf dumps/* dumps/.debug
  done
  paste none.times llvm.times hone.times |
    awk -v n="$2" '{ print ($2 - $1) * 1e6 / n, ($3 - $1) * 1e6 / n }' >added.times
  printf '%s: libhone-jit %.1f us a function, LLVM %.1f us\n' \
    "$1" "$(column added.times 2)" "$(column added.times 1)"
}

if [[ ${2:-show} == show ]]; then
  compare_show 2000 7
  compare_show 50000 1
fi
if [[ ${2:-announce} == announce ]]; then
  read -ra flags < <("$build/hone" flags jit)
  gcc -O2 -I/usr/lib/llvm-14/include "$here/programs/link_objects.c" -o link_objects \
    -lLLVM-14 "${flags[@]}"
  for ((i = 1; i <= 2000; i++)); do c_function $i; done >all.c
  clang-14 -O1 -g -fPIC -c all.c
  compare_announce "one object of 2,000 functions" 2000 all.o
  for ((i = 1; i <= 500; i++)); do c_function $i >one$i.c; done
  clang-14 -O1 -g -fPIC -fintegrated-cc1 -c one*.c
  compare_announce "500 objects of one function" 500 one{1..500}.o
fi
