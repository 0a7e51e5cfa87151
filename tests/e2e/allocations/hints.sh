#!/usr/bin/env bash
# clang makes the same operator new calls from hone's profile as from LLVM's, whichever runtime collected it.
. "$(dirname "$0")/common.sh"
usual=(-O2 -gmlt -fdebug-info-for-profiling "$PROGRAMS/hints.cpp")
collect=(-fmemory-profile -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls)

# hints VERSION PROFILE: each function, and the hint that its allocation gets.
hints() {
  local hot=()
  [[ $1 == 19 ]] || hot=(-mllvm -memprof-use-hot-hints)
  "clang++-$1" "${usual[@]}" "${hot[@]}" -S -emit-llvm -o - "-fmemory-profile-use=$2" \
    -mllvm -optimize-hot-cold-new -mllvm -memprof-ave-lifetime-cold-threshold=1 |
    awk '/^define/ { sub(/.*@/, ""); sub(/\(.*/, ""); name = $0 }
         /call.*@_Znam/ { print name, match($0, /i8 -?[0-9]+/) ? substr($0, RSTART + 3, RLENGTH - 3) : "none" }'
}

for version in 19 22; do
  "clang++-$version" "${usual[@]}" "${collect[@]}" -o "llvm-$version"
  "clang++-$version" "${usual[@]}" "${collect[@]}" -o "hone-$version" "${FLAGS[@]}"
  MEMPROF_OPTIONS=log_path=llvm-$version.raw "./llvm-$version" &
  HONE_HEAP_PROFILE=hone-$version.heap "./hone-$version" &
done
clang++-22 "${usual[@]}" -fno-optimize-sibling-calls -o plain
hone heap -o plain.heap -- ./plain 2>/dev/null
wait

for version in 19 22; do
  "llvm-profdata-$version" merge --profiled-binary "llvm-$version" -o llvm.memprof "llvm-$version".raw.*
  hone merge -o hone.memprof "hone-$version.heap" >/dev/null
  hints "$version" llvm.memprof >llvm.hints
  hints "$version" hone.memprof | diff llvm.hints -
  hone merge -o converted.memprof --binary "llvm-$version" "llvm-$version".raw.* >/dev/null
  hints "$version" converted.memprof | diff llvm.hints -
  expect_match llvm.hints '^_Z3hotv -2$'
  expect_equal "$(awk '$2 == 1 { print $1 }' llvm.hints | xargs)" "_Z4coldv _Z12cold_inlinedv"
done

# Without access counts, nothing is cold.
hone merge -o plain.memprof plain.heap >/dev/null 2>merge.err
hints 22 plain.memprof >plain.hints
expect_no_match plain.hints ' 1$'
expect_match merge.err 'access counts'
