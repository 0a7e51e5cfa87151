#!/usr/bin/env bash
# After a clean exit, every kind of instrumentation gives the profile that LLVM's runtime gives.
# plain-only
. "$(dirname "$0")/common.sh"

# compare OBJECT ARG...: leaves hone.profdata and the program ./hone.
compare() {
  local runtime
  clang --driver-mode=g++ -o llvm "$1" -fprofile-generate
  link hone --driver-mode=g++ "$1"
  for runtime in llvm hone; do
    LLVM_PROFILE_FILE=$runtime.profraw "./$runtime" "${@:2}"
    profdata merge "${MERGE[@]}" -o "$runtime.profdata" "$runtime.profraw"
    profdata merge "${MERGE[@]}" --text -o "$runtime.txt" "$runtime.profraw"
  done
  diff llvm.txt hone.txt
}
values() { clang -std=c++17 -O2 -Werror -c "$PROGRAMS/values.cpp" "$@"; }
MERGE=()

for VERSION in ${VERSIONS:-14 16 19 22}; do
  values -fprofile-generate
  compare values.o
  expect_match hone.txt '^_ZNK7polygon.*:[0-9]+$'
  values -fprofile-use=hone.profdata -fcs-profile-generate
  compare values.o
  expect_match hone.txt '^:csir'

  clang -fprofile-instr-generate -fcoverage-mapping -c "$PROGRAMS/decisions.c"
  compare decisions.o 1 3 4
  diff <("llvm-cov-$VERSION" show llvm -instr-profile llvm.profdata) \
    <("llvm-cov-$VERSION" show hone -instr-profile hone.profdata)
done

VERSION=22
MERGE=(--keep-vtable-symbols)
values -fprofile-generate -mllvm -enable-vtable-value-profiling
compare values.o
expect_match hone.txt '^_ZTV7polygon.*:[0-9]+$'
MERGE=()
values -fprofile-generate -ftemporal-profile
compare values.o
expect_match hone.txt '^:temporal'
clang -O1 -fprofile-generate -mllvm -pgo-block-coverage -c "$PROGRAMS/decisions.c"
compare decisions.o 1
expect_match hone.txt '^:single_byte'

clang -g -fprofile-instr-generate -mllvm -profile-correlate=binary -c "$PROGRAMS/decisions.c"
link hone decisions.o
LLVM_PROFILE_FILE=correlated ./hone 1 2
read_profile --binary-file hone correlated
expect_equal "$(calls_of decide)" 2

# Bitmaps and one-byte counters add up over a pool's runs, killed ones included.
for flags in -fcoverage-mcdc '-mllvm -enable-single-byte-coverage'; do
  # shellcheck disable=SC2086
  clang -fprofile-instr-generate -fcoverage-mapping $flags -c "$PROGRAMS/decisions.c"
  compare decisions.o 1 3 4 0
  rm -rf pool
  LLVM_PROFILE_FILE=pool/%m ./hone 1 3
  { LLVM_PROFILE_FILE=pool/%m ./hone 4 0 -1; } 2>/dev/null || true
  profdata merge -o pool.profdata pool
  diff <(profdata show --counts --function=decide pool.profdata | sed '/^Instrumentation/,$d') \
    <(profdata show --counts --function=decide llvm.profdata | sed '/^Instrumentation/,$d')
  diff <(llvm-cov-22 show hone --show-mcdc --name=decide -instr-profile pool.profdata) \
    <(llvm-cov-22 show llvm --show-mcdc --name=decide -instr-profile llvm.profdata)
done
