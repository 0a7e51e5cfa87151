#!/usr/bin/env bash
# Tunes the installed C++ compiler, which is stripped and has no relocations. No installed file
# changes.   demo.sh HONE
set -euo pipefail
hone=$(realpath "${1:-build/hone}")
cd "$(dirname "$0")"
../scripts/install-packages.sh demo

compiler=$(g++ -print-prog-name=cc1plus)
output=$(dirname "$hone")/cc1plus.fast
flags=(-O2 -frandom-seed=1 workloads/inputs/compiler_train.cpp -o -)
command=(g++ -S "${flags[@]}")
if ! unshare --mount true 2>/dev/null && ! unshare --map-root-user --mount true 2>/dev/null; then
  # As in most containers: with no mount namespace, the command must name the compiler itself.
  command=('{}' -quiet -imultiarch "$(g++ -print-multiarch)" -D_GNU_SOURCE "${flags[@]}")
fi
echo "\$ hone tune $compiler -o $output --runs 8 -- ${command[*]}"
exec "$hone" tune "$compiler" -o "$output" --runs 8 -- "${command[@]}" </dev/null
