#!/usr/bin/env bash
# The output is a well-formed ELF file, and survives the tools that packagers use.
# plain-only
. "$(dirname "$0")/common.sh"

# The checkers' complaints, without the numbers of sections.
complaints() {
  { eu-elflint --gnu-ld "$1" || true; readelf -aW --debug-dump "$1" 2>&1 >/dev/null; } |
    sed -E "/^No errors/d; s/\[ *[0-9]+\]|(0x)?[0-9a-f]*[0-9][0-9a-f]*//g" | sort -u
}
protections() { readelf -lW "$1" | awk '/GNU_STACK|GNU_RELRO|TLS/ { $2 = ""; print }'; }
build_id() { readelf -n "$1" | awk '/Build ID/ { print $3 }'; }

check_file() {
  echo "$1"
  complaints "$1" | comm -13 known - >new
  expect_no_match new .
  expect_equal "$(protections "$1")" "$(protections app)"
  expect_equal "$(stat -c %a "$1")" 750
  readelf -lW "$1" >segments
  expect_no_match segments 'LOAD.* RWE '
  while read -ra tool; do
    cp app changed
    "${tool[@]}" changed 2>/dev/null || continue # LLVM's refuse GNU ld's static programs
    cp "$1" changed
    "${tool[@]}" changed 2>said
    expect_no_match said .
    HONE_PROFILE=unused/%m expect_same app.test 50 ./changed test
  done <<'END'
strip
strip --strip-debug
llvm-strip-22
eu-strip
objcopy
objcopy --remove-section=.comment --compress-debug-sections --add-gnu-debuglink=app
llvm-objcopy-22 --strip-unneeded
END
}

while read -ra flags; do
  g++ -O2 -g -w -Wl,--build-id "${flags[@]}" "$PROGRAMS"/{exceptions.cc,main.c} -o app
  chmod 750 app
  train app
  optimize app
  complaints app >known
  check_file app.counting
  check_file app.fast
  expect_equal "$(for file in app{,.counting,.fast}; do build_id "$file"; done | sort -u | wc -l)" 3
done <<'END'
-pie
-fno-pie -no-pie -Wl,-z,execstack
-fuse-ld=gold -fno-pie -no-pie
-fuse-ld=lld -B/usr/lib/llvm-22/bin
-fuse-ld=mold
-static
END

echo "the number of threads changes nothing"
for jobs in 1 5; do
  hone optimize app -p app.profile -o again -j $jobs >/dev/null
  cmp again app.fast
done
