#!/usr/bin/env bash
# No loaded byte of the input moves, whatever its layout, and loaders find the new program headers,
# also after strip and patchelf. qemu-user looks for them as Linux before 5.18 does.
# targets: x86_64 aarch64
# sanitized-targets: x86_64
. "$(dirname "$0")/common.sh"
RUN=("qemu-$TARGET")
[[ $TARGET == "$(uname -m)" ]] || RUN+=(-L "/usr/$TARGET-linux-gnu")
export HONE_PROFILE=$PWD/profile/%m

changed_sections() { python3 -I -S "$PROGRAMS/changed_bytes.py" "$@"; }

# rewrite: writes app.counting and app.fast.
rewrite() {
  rm -rf profile
  observe ./app test >expected
  expect_match expected '^status 7$'
  hone instrument app -o app.counting >/dev/null
  expect_same expected 100 ./app.counting test
  hone optimize app -p profile -o app.fast >/dev/null
  expect_same expected 100 ./app.fast test
}

# survives TOOL...: if the original survives it. patchelf itself moves notes and the ELF header.
survives() {
  local script=''
  [[ $1 != patchelf ]] || script='/the note is/d; /^e_phoff/d'
  cp app changed
  "$@" changed 2>/dev/null && [[ $(observe ./changed test) == *'status 7' ]] || return 0
  echo "  $*"
  cp app.fast changed
  "$@" changed 2>said
  expect_no_match said .
  observe ./changed test | sed "$script" | diff <(sed "$script" expected) -
  expect_in_copies 100
}

remove_section_headers() { llvm-objcopy-22 --strip-sections "$1"; }

build() {
  echo "$*"
  "$@" -O1 -w -Wl,--build-id "$PROGRAMS"/{own_headers.c,main.c} -o app
}

lld="-fuse-ld=lld -B/usr/lib/llvm-22/bin"
builds="$CC -pie
$CC -fno-pie -no-pie -DPADDING=2000
$CC -static
$CC -static-pie
$CC -pie -Wl,-z,noseparate-code,-z,max-page-size=0x200000
$CC -pie -T $PROGRAMS/code_first.ld -DZEROS=300000
$CC -fuse-ld=gold -fno-pie -no-pie
$CC $lld -DPADDING=700
$CC $lld -DPADDING=1700 -no-pie
$CC $lld -DPADDING=2700 -DZEROS=50000000"
[[ $TARGET != x86_64 ]] || builds+="
$CC -fuse-ld=mold
musl-gcc
musl-gcc -static"

while read -ra command; do
  build "${command[@]}"
  rewrite
  changed_sections app app.fast >sections
  expect_match sections '^\.text$'
  (($(stat -c %s app.fast) < 3000000)) || die "the file is padded by the size of .bss"
  expect_equal "$(sed -E '/^(\.(text|init|fini|note\.gnu\.build-id)|__libc_freeres_fn)$/d' sections)" ''
  changed_sections app app.counting >sections
  expect_no_match sections '^\.(note\.release|interp|dynsym|rodata|eh_frame)'
  survives "$TOOL-strip"
  survives llvm-strip-22
  survives eu-strip
  survives remove_section_headers
  survives patchelf --set-rpath /a/long/path/that/needs/room
  survives patchelf --add-needed libm.so.6
done <<<"$builds"

for flags in -pie '-fno-pie -no-pie' -static-pie "$lld" '-Wl,-z,noseparate-code,--hash-style=sysv'; do
  # shellcheck disable=SC2086
  build "$CC" $flags
  echo "  without section headers"
  remove_section_headers app
  rewrite
  for tool in "$TOOL-strip" llvm-strip-22; do
    "$tool" app.fast -o changed
    expect_same expected 100 ./changed test
  done
done

build "$CC"
echo "  with section headers that the ELF header no longer names"
head -c 8 /dev/zero | dd of=app bs=1 seek=40 conv=notrunc status=none
rewrite

for flags in -pie '-fno-pie -no-pie'; do
  # shellcheck disable=SC2086
  build "$CC" $flags -rdynamic -DPATCHELF
  echo "  after patchelf"
  patchelf --add-needed libm.so.6 app
  patchelf --set-rpath "$(printf '/long%.0s' {1..900})" app
  rewrite
  survives "$TOOL-strip"
  survives patchelf --add-needed libdl.so.2
done
