#!/usr/bin/env bash
# The edits that shorten start-up: the order of .dynstr, constructors that start in their copies, and
# code on huge pages.
# targets: x86_64 aarch64
# sanitized-targets: x86_64
. "$(dirname "$0")/common.sh"
lld=(-fuse-ld=lld -B/usr/lib/llvm-22/bin)

# train_and_optimize FILE PROGRAM: leaves FILE.original, and the optimized file as FILE.
train_and_optimize() {
  rm -rf "$1.profile"
  mv "$1" "$1.original"
  hone instrument "$1.original" -o "$1" --profile "$PWD/$1.profile/%m" >/dev/null
  run "./$2" >/dev/null
  optimize "$1"
  cp "$1.fast" "$1"
}

# Every other variable has a relocation. GNU ld stores each short name as the end of a long one.
long=$(printf 'n%.0s' {1..80})
for i in {1..1100}; do
  echo "int ${long}_used_$i = $i, used_$i, ${long}_unused_$i; static int *p$i __attribute__((used)) = &${long}_used_$i;"
done >part.c
for i in {1..16}; do
  echo "__attribute__((constructor)) static void first_$i(void) { used_$i = $i; }"
  echo "__attribute__((destructor)) static void last_$i(void) { used_$i = -$i; }"
done >>part.c
cat >>part.c <<END
#include <dlfcn.h>
#include <stdio.h>
static int started;
__attribute__((constructor)) static void plain(void) { started += 1; }
__attribute__((destructor)) static void last(void) { printf("%d\n", started); }
static void compared(void) { started += 2; }
static void (*volatile entry)(void) __attribute__((section(".init_array"), used)) = compared;
int report(void)
{
    Dl_info info;
    dladdr(dlsym(RTLD_DEFAULT, "used_7"), &info);
    return printf("%d %d %s %d\n", ${long}_used_1, ${long}_used_2, info.dli_sname, entry == compared);
}
END
sed -i '1i #define _GNU_SOURCE' part.c
echo 'PART_1 { global: *; };' >part.map
echo "int ${long}_used_1 = 40, report(void); extern int ${long}_used_2; int main(void) { ${long}_used_2 += 5; report(); }" >main.c
$CC -O1 -w -fPIC -c part.c
bindings() {
  if [[ ${#RUN[@]} == 0 ]]; then LD_DEBUG=bindings ./app; else run -E LD_DEBUG=bindings ./app; fi 2>&1 | sed 's/^ *[0-9]*://'
}
# How often .dynstr changes between names with relocations and names without.
changes() { "$TOOL-readelf" -p .dynstr "$1" | grep -oE 'n_(un)?used_' | uniq | wc -l; }

# The functions whose copies a relocation leads to.
relocated_copies() {
  "$TOOL-objdump" -t -j .hone.text libpart.so | sed 's/^0*//' |
    awk 'NR == FNR { if (/RELATIVE/) held[$NF]; next } $1 in held { print $NF }' <("$TOOL-readelf" -rW libpart.so) -
}

for linker in '' "${lld[*]}"; do
  # shellcheck disable=SC2086
  $CC -shared $linker part.o -o libpart.so -Wl,--version-script=part.map,-soname,libpart.so
  $CC main.c libpart.so "-Wl,-rpath,$PWD" -o app
  bindings >expected
  expect_match expected '^40 7 used_7 1$'
  train_and_optimize libpart.so app
  bindings | diff - expected
  (($(changes libpart.so.original) > 500 && $(changes libpart.so) < 10))
  for file in libpart.so.original libpart.so; do
    "$TOOL-nm" -D $file >$file.names
    "$TOOL-readelf" -dV $file | grep -E 'NEEDED|SONAME|Name:' >>$file.names
  done
  cmp libpart.so.original.names libpart.so.names
  $CC main.c libpart.so "-Wl,-rpath,$PWD" -o linked-again
  expect_equal "$(run ./linked-again | xargs)" '40 7 used_7 1 3'
  expect_equal "$(relocated_copies | grep -xE 'plain|last|compared' | sort | xargs)" 'last plain'

  for change in 's/_used_500\x00/_used_50x\x00/' 's/\x00PART_1\x00/\x00PART_2\x00/' 's/\x00libc\.so\.6/\x00libm.so.6/'; do
    sed "$change" libpart.so >mutant
    expect_failure 1 'not a verified rewrite' hone verify libpart.so.original mutant
    expect_match failure.out '^rule 3 .*has another name in .dynstr'
  done
done

echo "a large program"
[[ $TARGET == x86_64 ]] && filler="add \$1000, %%r11" || filler='add x9, x9, 1'
{
  echo 'const char table[12 << 20] = {1};'
  for i in {1..40}; do
    echo "__attribute__((noinline)) int f$i(int n) { asm volatile(\".rept 15000; $filler; .endr\" ::: \"cc\"); return n + $i; }"
  done
  printf '%s\n' 'void unused(void) { asm(".fill 1 << 19, 4, 0xd503201f"); }' \
    "int main(void) { return $(printf 'f%d(0) + ' {1..40}) table[0] != 821; }"
} >large.c
$CC -O1 "${lld[@]}" large.c -o large
train_and_optimize large large
# remainders FILE SECTION: its address, and the distance to its offset, within a huge page.
remainders() {
  local address offset
  read -r address offset < <("$TOOL-objdump" -h "$1" | awk -v name="$2" '$2 == name && $3 !~ /^0+$/ { print "0x" $4, "0x" $6 }')
  echo $((address % (2 << 20))) $(((address - offset) % (2 << 20)))
}
expect_no_match <(remainders large.original .text) ' 0$'
expect_match <(remainders large .text) ' 0$'
"$TOOL-strip" large -o stripped
for file in large stripped; do
  run ./$file
  expect_equal "$(remainders $file .hone.text)" '0 0'
  hone verify large.original $file >/dev/null
done
optimize large --disable-pass huge-pages
expect_no_match <("$TOOL-readelf" -lW large.fast) 'R E 0x200000'
