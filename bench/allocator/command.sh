#!/usr/bin/env bash
# Runs one of the system's own programs on its training work or on other work, and prints the
# SHA-256 of its output.
#   command.sh perl|gawk|jq|g++|python|sqlite train|test
set -euo pipefail
own=${0%/*}/inputs shared=${0%/*}/../workloads/inputs
name=$1 input=$2
export LC_ALL=C.UTF-8 PATH=/usr/bin:/bin PERL_HASH_SEED=1 PYTHONHASHSEED=0

case $name in
perl) perl "$own/$input.pl" ;;
gawk) gawk -f "$own/$input.awk" ;;
jq) jq -n -f "$own/$input.jq" ;;
g++) g++ -O2 -std=c++20 -w -frandom-seed=1 -S "$shared/compiler_$input.cpp" -o - ;;
python) "$shared/../run.sh" python /usr/bin/python3.11 "$input" ;;
sqlite) sqlite3 <"$shared/sqlite_$input.sql" ;;
*)
  echo "$0: there is no command '$name'" >&2
  exit 2
  ;;
esac | sha256sum
