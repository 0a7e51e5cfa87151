#!/usr/bin/env bash
# plain-only
# The manual's loop: profile, merge, compile with the profile, link and run. The profilers and the
# optimizer then work on the result.
. "$(dirname "$0")/common.sh"
read -ra heap < <(hone flags heap)
compile=(clang++-22 -O2 -gmlt -fdebug-info-for-profiling -fno-optimize-sibling-calls "$PROGRAMS/records.cpp")
use=(-mllvm -memprof-ave-lifetime-cold-threshold=1)

# The second program has the allocator while it is profiled, and runs without `hone heap`.
"${compile[@]}" -fmemory-profile -o direct "${heap[@]}"
"${compile[@]}" -DWRAPPED -fmemory-profile -o wrapped "${heap[@]}" "${FLAGS[@]}"
HONE_HEAP_PROFILE=wrapped.heap ./wrapped train >/dev/null &
hone heap -o direct.heap -- ./direct train >/dev/null 2>&1
wait $!
for name in direct wrapped; do hone merge $name.heap -o $name.memprof >/dev/null; done

"${compile[@]}" "${use[@]}" -fmemory-profile-use=direct.memprof -mllvm -optimize-hot-cold-new \
  -o hinted "${FLAGS[@]}"
expect_equal "$(./hinted)" 'cold: 0 busy, 100 idle'

"${compile[@]}" -DWRAPPED "${use[@]}" -fmemory-profile-use=wrapped.memprof -flto=thin -fuse-ld=lld \
  -Wl,-mllvm,-enable-memprof-context-disambiguation,-mllvm,-optimize-hot-cold-new \
  -Wl,-mllvm,-supports-hot-cold-new -o cloned "${FLAGS[@]}"
expect_equal "$(./cloned)" 'cold: 0 busy, 100 idle'

# Each block is counted once, for the function that asked for it, and keeps its hint.
expect_equal "$(hone heap -o hinted.heap -- ./hinted 2>/dev/null)" 'cold: 0 busy, 100 idle'
hone show --all --json hinted.heap >heap.json
expect_equal "$(jq -c '[.contexts[] | select(.allocations > 2)
  | [.frames[0].symbol, .allocations, .bytes]] | sort' heap.json)" \
  '[["_Z9make_busyv",100,409600],["_Z9make_idlev",100,409600]]'
expect_equal "$(jq '[.contexts[] | select(.frames[0].symbol // "" | test("^(mi_|cold_|_Zn)"))] | length' heap.json)" 0

hone instrument hinted -o counting --profile counts/%m >/dev/null
expect_equal "$(./counting)" 'cold: 0 busy, 100 idle'
hone optimize hinted -p counts -o optimized >/dev/null
expect_equal "$(./optimized)" 'cold: 0 busy, 100 idle'
