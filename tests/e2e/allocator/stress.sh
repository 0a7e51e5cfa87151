#!/usr/bin/env bash
# targets: x86_64 aarch64
# plain-only
# libhone-alloc under threads, frees by other threads, every alignment, fork and exhaustion.
. "$(dirname "$0")/common.sh"

$CXX -std=c++17 -fno-builtin -w "$PROGRAMS/stress.cpp" -o stress "${FLAGS[@]}"
# qemu-user takes time for every page of addresses, and the cold arena follows this limit.
[[ ${#RUN[@]} == 0 ]] || ulimit -v $((12 << 20))
for case in hints alignment threads forks fork-waits refusals; do
  HONE_ALLOC_HUGE_PAGES=0 run ./stress $case
done

if [[ ${#RUN[@]} == 0 ]]; then
  ./stress forks-and-threads
  ./stress huge-pages
  HONE_ALLOC_HUGE_PAGES=0 ./stress small-pages
  HONE_ALLOC_HUGE_PAGES=0 prlimit --as=$((1 << 30)) ./stress exhaustion
else
  # qemu-user drops the advice on pages. -R makes the guest run out of addresses before qemu does.
  prlimit --as=$((2 << 30)) "${RUN[@]}" -R $((1 << 30)) ./stress exhaustion
fi
