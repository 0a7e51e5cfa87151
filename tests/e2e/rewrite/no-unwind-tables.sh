#!/usr/bin/env bash
# Files with neither symbols nor unwind records. An unstripped twin says where the patches may lie.
# targets: x86_64 aarch64
. "$(dirname "$0")/common.sh"

no_tables=(-w -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables)

# check_twin: makes ./app from ./twin, and checks it.
check_twin() {
  "$TOOL-objcopy" --strip-all -R .eh_frame -R .eh_frame_hdr twin app
  check app
  python3 "$PROGRAMS/check_patches.py" "$TOOL-objdump" twin app.counting app.fast >patches
  expect_match patches '^[1-9][0-9]* [1-9]'
}

# check_bare SOURCE COMPILER FLAG...
check_bare() {
  echo "$*"
  "${@:2}" "${no_tables[@]}" "$PROGRAMS/$1" "$PROGRAMS/main.c" -o twin
  check_twin
}

# How the load stage lists a function of the twin.
found() { grep -E "^$(printf '%#x' "$(address_of "$1" twin)")," functions || true; }
list_functions() { hone instrument app -o /dev/null --dump-after load 2>functions >/dev/null; }

clang=(clang-22 --target="$TOOL" -fuse-ld=lld)
check_bare data_in_text.c "$CC" -O2
check_bare data_in_text.c "$CC" -Os -fno-pie -no-pie
check_bare data_in_text.c "${clang[@]}" -O2
hone instrument app -o /dev/null --json >summary
jq -e '.visible_percent > 80' summary >/dev/null

echo "the checker tells a patch on data"
clang-22 --target="$TOOL" -O2 "${no_tables[@]}" -S "$PROGRAMS/data_in_text.c" -o - |
  sed 's/\(\.type.exercise,.\)function/\1object/' >object.s
"${clang[@]}" -O2 "${no_tables[@]}" object.s "$PROGRAMS/main.c" -o twin
expect_failure 1 'covers data' python3 "$PROGRAMS/check_patches.py" "$TOOL-objdump" twin app.fast

check_bare own_addresses.c "$CC" -O2
check_bare own_addresses.c "$CC" -O2 -static
counted_share=90 trained_share=90
check_bare dispatch.c "$CC" -O2 -fno-pie -no-pie
check_bare dispatch.c "${clang[@]}" -O2

echo "each function that is in use has the size of its symbols"
"$CC" -O2 "${no_tables[@]}" -Wl,-z,separate-code "$PROGRAMS/life.c" -o twin
"$TOOL-objcopy" --strip-all -R .eh_frame -R .eh_frame_hdr twin app
list_functions
"$TOOL-nm" -S -td twin | awk 'NF == 4 && $3 ~ /[tT]/ && $4 !~ /^_/ { sub(/\.cold$/, "", $4); sizes[$4] += $2 }
  END { for (name in sizes) print name, sizes[name] }' >sizes
[[ -s sizes ]]
while read -r name size; do
  expect_equal "$name $(found "$name" | cut -d' ' -f2)" "$name $size"
done <sizes

[[ $TARGET == x86_64 ]] || exit 0

counted_share=100 trained_share=99
sed '/^\s*\.cfi_[a-z_]*\( .*\)\?$/d; s/\.cfi_.*//' "$PROGRAMS/by_hand_x86_64.S" >bare.S
check_bare by_hand.c gcc -O2 bare.S
check_bare by_hand.c gcc -O2 -fcf-protection -no-pie bare.S

echo "rustc"
/usr/bin/rustc -O -C panic=abort -C force-frame-pointers=yes "$PROGRAMS/words.rs" -o twin
counted_share=99
check_twin

echo "Free Pascal"
fpc -O2 -OoNOSTACKFRAME -Xs- -FU. -o./twin "$PROGRAMS/shapes.pas" >/dev/null
# A function that raises an exception takes its own address, which pins it.
counted_share=85 trained_share=85
check_twin
