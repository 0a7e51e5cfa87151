#!/usr/bin/env bash
# Runs a version of a release's binary, which lies beside that binary, and prints the SHA-256 of its
# output.   run.sh PROGRAM FOLDER BINARY train|test
#
# FOLDER is from fetch.sh. RUNNER, if set, is a command to put in front of the program.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
name=$1 folder=$2 binary=$3 input=$4
read -ra runner <<<"${RUNNER:-}"
inputs=$here/../workloads/inputs
export LC_ALL=C.UTF-8 TZ=UTC
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

requests=$folder/requests-$input
[[ $name != postgres && $name != redis || -s $requests ]] ||
  python3 "$here/requests.py" "$name" "$input" >"$requests"

# One process does all the work, which suits a simulator. It will not run as root.
run_postgres() {
  local as_owner=()
  ((EUID != 0)) || as_owner=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
  ((EUID != 0)) || chown nobody .
  if [[ ! -d $folder/cluster ]]; then
    "${as_owner[@]}" "$(dirname "$binary")/initdb" -D new --auth=reject --no-sync --locale=C >/dev/null
    mv new "$folder/cluster"
  fi
  cp -a "$folder/cluster" data
  "${as_owner[@]}" "${runner[@]}" "$binary" --single -D data -c fsync=off -c jit=off -c exit_on_error=on \
    -c log_checkpoints=off postgres <"$requests"
}

run_redis() {
  "${runner[@]}" "$binary" --port 0 --unixsocket socket --save '' >log &
  until [[ -S socket ]]; do
    kill -0 $!
    sleep 0.02
  done
  redis-cli -s socket --pipe --pipe-timeout 0 <"$requests"
  redis-cli -s socket dbsize
  redis-cli -s socket shutdown nosave
  wait $!
}

# A compiler's held-out input is short, for the simulator's sake.
source_file=$inputs/compiler_train.cpp
[[ $input == train ]] || source_file=$inputs/compiler_small_test.cpp

case $name in
postgres | redis) "run_$name" ;;
sqlite) "${runner[@]}" "$binary" -bail <"$inputs/sqlite_$input.sql" ;;
cc1plus)
  "${runner[@]}" "$binary" -quiet -imultiarch x86_64-linux-gnu -isystem "$folder/include" -D_GNU_SOURCE -O2 \
    -std=c++20 -w -frandom-seed=1 -o - <"$source_file"
  ;;
clang)
  includes=()
  for path in /usr/include/{,x86_64-linux-gnu/}c++/11 "$folder/include" /usr/include/{x86_64-linux-gnu,}; do
    includes+=(-internal-isystem "$path")
  done
  "${runner[@]}" "$binary" -triple x86_64-linux-gnu -emit-obj -O2 -std=c++20 -fgnuc-version=4.2.1 \
    -fcxx-exceptions -fexceptions -funwind-tables=2 -mconstructor-aliases -vectorize-loops -vectorize-slp \
    -disable-free -disable-llvm-verifier -discard-value-names -w "${includes[@]}" -x c++ - -o - <"$source_file"
  ;;
esac | sha256sum
