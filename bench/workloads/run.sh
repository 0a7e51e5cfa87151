#!/usr/bin/env bash
# Runs a workload and prints the SHA-256 of its output, which every version of the program must
# agree on. If the program fails, so does this.   run.sh NAME BINARY train|test|empty
#
# "test" is held out from training; "empty", for the compilers, is an empty source file.
# RUNNER, if set, is a command to put in front of the program.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
name=$1 binary=$(realpath -e "$2") input=$3
read -ra runner <<<"${RUNNER:-}"
program=("${runner[@]}" "$binary")
export LC_ALL=C.UTF-8 TZ=UTC

source_file=$here/inputs/compiler_$input.cpp
[[ $input != empty ]] || source_file=/dev/null

# run_clang TRIPLE FOLDER...: the folders hold the system's headers.
run_clang() {
  local folder includes=()
  for folder in "${@:2}"; do includes+=(-internal-isystem "$folder"); done
  "${program[@]}" -triple "$1" -emit-obj -O2 -std=c++20 -fgnuc-version=4.2.1 \
    -fcxx-exceptions -fexceptions -funwind-tables=2 -mconstructor-aliases -vectorize-loops \
    -vectorize-slp -disable-free -disable-llvm-verifier -discard-value-names -w "${includes[@]}" \
    -x c++ - -o - <"$source_file"
}

run_python() {
  local modules=(binop bytes collections dict float generators heapq re struct)
  [[ $input == train ]] ||
    modules=(class descr enum fractions list ordered_dict pprint string textwrap tuple)
  # -B writes no bytecode, so that one run does not speed up the next. One test sends itself
  # SIGINT, which a background job would ignore.
  PYTHONHASHSEED=0 PYTHONHOME=/usr env --default-signal=INT "${program[@]}" -B -s -P \
    "$here/inputs/python_suite.py" "${modules[@]}" </dev/null
}

workload() {
  local builtin=/usr/lib/llvm-22/lib/clang/22/include
  case $name in
  clang)
    run_clang x86_64-linux-gnu /usr/include/{,x86_64-linux-gnu/}c++/12 $builtin \
      /usr/include/x86_64-linux-gnu /usr/include
    ;;
  clang-aarch64)
    local root=/usr/aarch64-linux-gnu
    program=("${runner[@]}" qemu-aarch64 -L "$root" "$binary")
    source_file=$here/inputs/compiler_small_$input.cpp
    run_clang aarch64-linux-gnu $root/include/c++/12{,/aarch64-linux-gnu} $builtin $root/include
    ;;
  cc1plus)
    "${program[@]}" -quiet -imultiarch x86_64-linux-gnu -D_GNU_SOURCE -O2 -std=c++20 -w \
      -frandom-seed=1 -o - <"$source_file"
    ;;
  python | python3.11) run_python ;;
  sqlite) "${program[@]}" <"$here/inputs/sqlite_$input.sql" ;;
  perl) PERL_HASH_SEED=1 "${program[@]}" "$here/inputs/perl_$input.pl" ;;
  postgres) "$here/postgres.sh" "$input" "${program[@]}" ;;
  *)
    echo "$0: there is no workload '$name'" >&2
    return 2
    ;;
  esac
}

sum=$(workload | sha256sum)
echo "${sum%% *}"
