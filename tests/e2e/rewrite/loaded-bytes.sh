#!/usr/bin/env bash
# A program finds the loader's and the unwinder's tables where the linker put them.
# targets: x86_64 aarch64
# sanitized-targets: x86_64
. "$(dirname "$0")/common.sh"
names=(.interp .dynsym .dynstr .gnu.hash .rela.plt .note.ABI-tag .eh_frame_hdr .eh_frame)

# Enough unwind records to fill pages.
for i in {1..1500}; do echo "int function_$i(int n) { return n + $i; }"; done >many.c
"$CC" -c many.c

tables() {
  local base name
  base=0x$("$TOOL-nm" app | awk '$3 == "__ehdr_start" { print $1 }')
  for name in "${names[@]}"; do
    "$TOOL-objdump" -h app | awk -v name="$name" -v base="$base" '$2 == name {
      printf "{\"%s\", 0x%s - %s, 0x%s},", name, $4, base, $3 }'
  done
}

for flags in -pie '-no-pie -fuse-ld=gold' '-fuse-ld=lld -B/usr/lib/llvm-22/bin'; do
  read -ra build <<<"$CC -O1 -w many.o $flags"
  "${build[@]}" "$PROGRAMS"/{loaded_bytes.c,main.c} -DTABLES="$(printf '{"%s", 1, 1},' "${names[@]}")" -o app
  check_build loaded_bytes.c "${build[@]}" -DTABLES="$(tables)" >/dev/null
  expect_equal "$(grep -cE ' [0-9a-f]{6,}$' app.test)" ${#names[@]}
done
