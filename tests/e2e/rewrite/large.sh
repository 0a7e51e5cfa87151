#!/usr/bin/env bash
# Large binaries: rewriting in batches, and the 2 GiB that 32-bit distances reach.
# targets: x86_64 aarch64
# plain-only
. "$(dirname "$0")/common.sh"

# build COUNT FLAG...: makes ./app, with that many functions of 1 KiB before its own.
build() {
  local body='.fill 333, 3, 0xc8ff48; jz 1f; 1: .fill 7, 3, 0xc0ff48'
  [[ $TARGET == x86_64 ]] || body='.fill 253, 4, 0x91000400; cbz x0, 1f; 1: add x0, x0, 1'
  printf '.rept %s\n.cfi_startproc\n%s\nret\n.cfi_endproc\n.endr\n' "$1" "$body" >filler.s
  $CC -O2 -w -fno-reorder-functions -Wl,-z,noexecstack filler.s "$PROGRAMS"/{dispatch,main}.c "${@:2}" -o app
}

echo "the output is the same wherever it is built"
build 8400
train app
optimize app
expect_same app.test 50 ./app.fast test
instrument=(hone instrument app.original --profile "$PWD/app.profile/%m")
TMPDIR=/nonexistent "${instrument[@]}" -o - 2>/dev/null | cmp - app.counting
if [[ $TARGET == x86_64 ]]; then
  TMPDIR=/nonexistent hone optimize app.original -p app.profile -o - 2>/dev/null | cmp - app.fast
  hone optimize app.original -p app.profile -o - 2>/dev/null | cmp - app.fast

  echo "a disk that fills up"
  on_full_disk small 16m env TMPDIR=small "${instrument[@]}" -o - 2>/dev/null | cmp - app.counting
  ! can_mount || expect_failure 1 'No space left' on_full_disk full 16m "${instrument[@]}" -o full/counting

  echo "the output replaces its input"
  chmod 710 app
  hone optimize app -p app.profile -o app >/dev/null 2>&1
  cmp app app.fast
  cmp app.orig app.original
  expect_equal "$(stat -c %a app)" 710
fi

# At a fixed address, the reach ends at 2 GiB, so a small program there is like a huge one.
echo "copies that outgrow the reach are left to a second counting copy"
build 560 -fno-pie -no-pie -Wl,-Ttext-segment=0x7fe00000
rm -r app.profile
cp app app.original
observe ./app test >app.test
"${instrument[@]}" -o first >/dev/null 2>warning
expect_match warning 'only [1-9][0-9]+ of [0-9]+ functions get counters.*2 GiB'
rest=$(grep -o '0x[0-9a-f]*-' warning)
"${instrument[@]}" -o second --only "$rest" >/dev/null 2>warning
expect_no_match warning .
expect_output app.test ./first test
expect_same app.test 99 ./second test
optimize app
expect_same app.test 99 ./app.fast test
if [[ $TARGET == x86_64 ]]; then
  hone tune ./app -o tuned --runs 0 -- {} train >/dev/null 2>warning
  expect_match warning 'too large to count whole.*--sample'
fi

echo "with far too much code, counting is refused"
build 700 -fno-pie -no-pie -Wl,-Ttext-segment=0x7fef0000
expect_failure 1 'too much to count.*2 GiB' hone instrument app -o refused
expect_failure 1 'too much to count.*2 GiB' hone instrument app -o refused --only main
[[ ! -e refused ]]

echo "the limit on address space"
with_array() { echo "char array[$1 << 10]; int main(void) { return array[9]; }" | $CC -xc - -o app; }
with_array $((1792 << 10))
expect_failure 1 'takes 1792 MiB.*2 GiB' hone instrument app -o refused
# The copies end beyond that limit.
with_array $(((1792 << 10) - 200))
hone instrument app -o counting >/dev/null
run ./counting
