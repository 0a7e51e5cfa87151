#!/usr/bin/env bash
# dladdr names a copy of an exported function as it names the original. dlsym and relocations lead
# where they did.
# targets: x86_64 aarch64
# sanitized-targets: x86_64
. "$(dirname "$0")/common.sh"

echo 'V1 { global: alpha; beta; other_name; last_but_not_least; private_pointer; local: *; };' >versions
builds="$CC -Wl,--hash-style=gnu,--version-script=versions"
[[ $TARGET != x86_64 ]] || builds+="
gcc -Wl,--hash-style=sysv
gcc -fuse-ld=lld -B/usr/lib/llvm-22/bin -Wl,--hash-style=both,--emit-relocs
musl-gcc -Wl,--hash-style=both"

while read -ra build; do
  echo "${build[*]}"
  build+=(-O1 -w -I"$PROGRAMS" "$SOURCES/exports.c")
  "${build[@]}" -DLIBRARY -shared -fPIC -o libexports.so
  "${build[@]}" "$PROGRAMS/main.c" -L. -lexports -Wl,-rpath,"$PWD" -o app
  check libexports.so app
  expect_match libexports.so.test 'rarely, 3 is last_but_not_least'
  for tool in "$TOOL-strip" llvm-strip-22 eu-strip; do
    "$tool" libexports.so.fast -o libexports.so
    expect_same libexports.so.test 50 ./app test
    hone verify libexports.so.original libexports.so >/dev/null
  done
  echo "  a program links with it as with the original"
  diff <(nm -D libexports.so.original) <(nm -D libexports.so.fast)
  "${build[@]}" "$PROGRAMS/main.c" -L. -lexports -Wl,-rpath,"$PWD" -o app
  expect_same libexports.so.test 50 ./app test

  echo "  the self-check sees a change to each table"
  "$TOOL-objdump" -h libexports.so.fast | awk '$2 ~ /^\.hone\.(dynsym|version|.*hash)$/ { print $6 }' >offsets
  (($(wc -l <offsets) > 1)) || die "the tables are missing"
  while read -r offset; do
    cp libexports.so.fast mutant
    printf '\x55' | dd of=mutant bs=1 seek=$((0x$offset + 9)) conv=notrunc status=none
    expect_failure 1 'not a verified rewrite' hone verify libexports.so.original mutant
    expect_match failure.out 'do not bind as'
  done <offsets
done <<<"$builds"
