# Makes app.heap, perf.data, and a.profraw and b.profraw, from one program.
# shellcheck shell=bash
. "$(dirname "${BASH_SOURCE[0]}")/../perf/common.sh"

compile=(clang++-14 -O0 -gdwarf-4 "-Wl,--build-id" "$HERE/programs/work.cc")
"${compile[@]}" -o app
record perf.data -g ./app 1 50000000
hone heap -o app.heap -- ./app 100000 1
"${compile[@]}" -fprofile-instr-generate -o counting
LLVM_PROFILE_FILE=a.profraw ./counting 10 1000
LLVM_PROFILE_FILE=b.profraw ./counting 2000 10
