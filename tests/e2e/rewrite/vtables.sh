#!/usr/bin/env bash
# A vtable entry points at a copy only if no comparison of function pointers can tell.
# targets: x86_64 aarch64
# sanitized-targets: x86_64
. "$(dirname "$0")/common.sh"

retargeted() { hone optimize app.original -p app.profile -o counted --json | jq .retargeted_slots; }
export_one=-Wl,--export-dynamic-symbol=_ZN8Exported5valueEl

for flags in '-fPIE -pie' '-fno-pie -no-pie' '-fPIE -pie -Wl,-z,pack-relative-relocs -fuse-ld=lld -B/usr/lib/llvm-22/bin'; do
  # shellcheck disable=SC2086
  check_build vtable_entries.cc "$CXX" -O2 -fno-devirtualize -fno-ipa-icf -falign-functions=4 $export_one $flags
  expect_equal "$(grep -c ' 1$' app.test)" 5
  # Those of Plain and Inherits, and of the twin whose copy both use.
  expect_equal "$(retargeted)" 3
  check_stripped
  expect_equal "$(retargeted)" 0
done

check_build vtable_entries.cc "$CXX" -O2 -fno-devirtualize $export_one -DRANGE
expect_equal "$(retargeted)" 0

echo "in a library that binds its own functions"
"$CXX" -O2 -w -fno-devirtualize -fPIC -shared -Wl,-Bsymbolic "$PROGRAMS/vtable_entries.cc" -o libpart.so
"$CXX" "$PROGRAMS/main.c" ./libpart.so -o app
check libpart.so app

clang=(clang++-22 --target="$TOOL" -O2 -fuse-ld=lld)
check_build prefix_data.cc "${clang[@]}"
expect_equal "$(retargeted)" 1
# kcfi lists its traps, which pins the callers that check.
expect_in_copies() { :; }
check_build prefix_data.cc "${clang[@]}" -fsanitize=kcfi
expect_equal "$(retargeted)" 0
