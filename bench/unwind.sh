#!/usr/bin/env bash
# unwind.sh HONE [ROUNDS]: hone export beside perf script, on recordings made with --call-graph dwarf
# of Debian's own binaries, which have no frame pointers. Prints how many stacks agree, and the median
# CPU time and peak memory of alternating runs.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
hone=$(realpath "$1") rounds=${2:-5}
"$here/../scripts/install-packages.sh" bench-unwind
. "$here/../tests/e2e/perf/stacks.bash"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export HOME=$work LC_ALL=C DEBUGINFOD_URLS=

# median FILE EXPRESSION: of lines that read "USER SYSTEM PEAK-KIB".
median() { awk "{ print $2 }" "$1" | sort -g | awk '{ value[NR] = $1 } END { print value[int((NR + 1) / 2)] }'; }

# compare TITLE COMMAND...
compare() {
  perf record -q --no-bpf-event -e cpu-clock -F 2000 --call-graph dwarf,16384 -m 16M -o perf.data "${@:2}" >/dev/null
  rm -f ./*.times
  for ((round = 0; round < rounds; round++)); do
    command time -f '%U %S %M' -ao hone.times "$hone" export perf.data --metric samples >hone.folded 2>/dev/null
    command time -f '%U %S %M' -ao perf.times perf script -i perf.data --no-inline --no-demangle --max-stack 9000 -F ip,sym >perf.txt
  done
  # hone demangles as c++filt does, and perf does not.
  c++filt --no-verbose <perf.txt | fold_perf_script >perf.folded
  local samples same longer
  read -r samples same longer < <(compare_stacks hone.folded perf.folded)
  awk -v title="$1" -v samples="$samples" -v same="$same" -v longer="$longer" 'BEGIN {
    printf "%s: %d samples; %.2f%% have the same stack, and %.2f%% the same with more callers in hone\n",
      title, samples, 100 * same / samples, 100 * longer / samples }'
  for tool in hone perf; do
    # shellcheck disable=SC2016
    printf '  %s: %.2f s, %.0f MiB\n' $tool "$(median $tool.times '$1 + $2')" "$(median $tool.times '$3 / 1024')"
  done
}

printf '#include <regex>\nbool f(const char *s) { return std::regex_match(s, std::regex("a+")); }\n' >input.cc
# In some recordings of several processes, perf 6.1 cannot unwind through the C library. So the
# compiler runs without its driver.
g++ -E input.cc -o input.ii
compare "cc1plus -O2" "$(g++ -print-prog-name=cc1plus)" -quiet -fpreprocessed -O2 input.ii
compare "python3" /usr/bin/python3 -c '
import ast, glob, json, zlib
for path in sorted(glob.glob("/usr/lib/python3*/*.py")):
    text = open(path, "rb").read()
    zlib.compress(json.dumps(ast.dump(ast.parse(text))).encode())'
