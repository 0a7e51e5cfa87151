#!/usr/bin/env bash
# Tunes a build with the installed gcc, which is stripped and has no relocations, and then uses the
# result. No installed file changes.   demo.sh HONE
set -euo pipefail
hone=$(realpath "${1:-build/hone}")
source=$(realpath "$(dirname "$0")/..")
"$source/scripts/install-packages.sh" demo
unset MAKEFLAGS MAKELEVEL

folder=$(dirname "$hone")/demo
mkdir -p "$folder"
cd "$folder"
ln -sfn "$source" checkout
printf '%s\n' 'SOURCE := checkout' 'PARTS := elf layout' \
  'include checkout/bench/workloads/inputs/library.mk' >Makefile
echo "In $folder, make builds a part of hone's own source."

show() {
  printf '\n$ hone %s\n' "$*"
  "$hone" "$@" </dev/null
}
if unshare --mount true 2>/dev/null || unshare --map-root-user --mount true 2>/dev/null; then
  show tune -o fast --runs 6 --compare library.so -- make -B
  show run fast -- make -Bs
  show status fast
else
  echo "This system forbids mount namespaces, as most containers do. A whole command would need"
  echo "--in-place, so the demo tunes only the compiler proper, which {} stands for."
  cat checkout/src/layout/ext_tsp.c checkout/src/elf/parse.c |
    gcc -E -D_GNU_SOURCE -Icheckout/src - -o train.i
  show tune "$(gcc -print-prog-name=cc1)" -o cc1.fast --runs 8 -- {} -quiet -O2 -g train.i -o -
fi
