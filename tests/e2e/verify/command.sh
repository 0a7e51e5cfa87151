#!/usr/bin/env bash
# hone verify accepts stripped outputs, names what 0.1.0 moved, and refuses files that do not fit.
# targets: x86_64 aarch64
. "$(dirname "$0")/common.sh"

strips=("$TOOL-strip"{,' --strip-debug'} llvm-strip-22 eu-strip)
for flags in '-fPIE -pie' '-fno-PIE -no-pie' '-fPIE -static-pie' '-fPIE -pie -B/usr/lib/llvm-22/bin -fuse-ld=lld -Wl,--emit-relocs'; do
  echo "$flags"
  # shellcheck disable=SC2086
  build_subject $flags
  for file in app.counting app.fast; do
    for strip in "${strips[@]}"; do
      $strip $file -o stripped
      hone verify app stripped >verdict || die "$strip $file: $(<verdict)"
    done
  done
done

hone verify app app.fast >verdict
expect_match verdict '^app.fast is a verified optimized copy of app$'
expect_equal "$(hone verify app app.fast --json | jq -c '[.kind, .verified, .vtable_entries, .counters]')" '["optimized",true,2,0]'
expect_equal "$(hone verify app app.counting --json | jq -c '[.kind, .counters]')" \
  "$(hone instrument app -o again --json | jq -c '["counting", .counters]')"

expect_failure 2 'name the original' hone verify app
expect_failure 1 "app: it is not hone's output" hone verify app app
expect_failure 1 'not an original' hone verify app.fast app
expect_failure 1 'missing' hone verify app missing
expect_failure 1 'not an ELF file' hone verify expected app.fast
head -c 9000 app.fast >short
expect_failure 1 'cut short' hone verify app short
"$TOOL-objcopy" -R .hone.map app.fast unmapped
expect_failure 1 '\.hone\.map has been removed' hone verify app unmapped
$CXX -O1 "$HERE/programs/subject.cc" -o other
expect_failure 1 'not a verified rewrite of other' hone verify other app.fast

echo "0.1.0 moved the notes behind the program headers"
gunzip -c "$TESTS/e2e/formats/samples/program.gz" >program
gunzip -c "$TESTS/e2e/formats/samples/map-1.gz" >old
expect_failure 1 'have moved: .*\.note\.gnu\.build-id' hone verify program old --json
expect_equal "$(jq -c '[.verified, .violations[].rule]' failure.out)" '[false,3]'

if [[ $TARGET == aarch64 ]]; then
  echo "an edge block that leaves for code without unwind rules has those of its branch"
  $CC -xassembler - -o leaving <<'END'
    .globl main
main:
    .cfi_startproc
    cbnz w0, elsewhere
    str x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x30, -16
    bl abort
    .cfi_endproc
elsewhere:
    mov w0, 0
    ret
END
  hone instrument leaving -o leaving.counting >/dev/null
  hone verify leaving leaving.counting >/dev/null
fi
