#!/usr/bin/env bash
# `hone tune --allocator` keeps the best allocator that passes the check and the limit on memory, and
# the tuned program loads it.
. "$(dirname "$0")/common.sh"
$CC -O1 -fno-builtin "$PROGRAMS/scored.c" -o app
statuses() { jq -r '.allocator | [.chosen, .candidates[].status] | join(",")' result; }

choose app '10 11 12 13'
expect_match result '^glibc  .* s  .* 10  .*iB$'
expect_match result '^mimalloc-huge .*iB  1\.300x \(1\.300x to 1\.300x\)  kept$'
expect_match result '^Allocator  mimalloc-huge for app.fast, which loads it from /'
expect_equal "$(./app.fast) $(./app)" 'mimalloc-huge glibc'
expect_equal "$(./app.fast 1 2 3 4 ./app | xargs)" 'right score 4 glibc'
hone verify app app.fast >verdict
expect_match verdict 'allocator from .*/mimalloc-huge$'
for strip in strip llvm-strip-22; do
  $strip app.fast -o stripped
  expect_equal "$(./stripped)" mimalloc-huge
done
hone heap -o app.heap -- ./app.fast >/dev/null 2>&1
expect_equal "$(hone show --json app.heap | jq '[.contexts[] | select(.allocations >= 100)] | length')" 1

# The self-check allows that one library and absolute folders, and no other change of a name.
while read -r change message; do
  sed "$change" app.fast >mutant
  expect_failure 1 'not a verified rewrite' hone verify app mutant
  expect_match failure.out "^rule 3 .*$message"
done <<'END'
s|libanl\.so\.1|libany.so.1|          not to load an allocator
s|\(libanl\.so\.1\x00\)/|\1.|         not to load an allocator
s|allocators/mimalloc|allocators:mimalloc| not to load an allocator
0,/_usable_/!s|_usable_|_unable_|      does not start with the original's
END

choose app '10 12 crash lie' --json
expect_equal "$(statuses) $(./app.fast)" 'glibc-huge,allowed,allowed,failed,failed glibc-huge'
expect_match notes 'leaving out mimalloc: .*killed by signal 6'
expect_match notes 'leaving out mimalloc-huge: .*check failed'

# Sanitizers make hone itself, from which each run starts, larger than the program.
if [[ $(readelf -d "$HONE_BUILD/hone") != *libasan* ]]; then
  choose app '10+16 9+16 12+16 13+70' --json --max-memory-growth 200%
  expect_equal "$(statuses) $(./app.fast)" 'mimalloc,allowed,allowed,allowed,too much memory mimalloc'
  expect_equal "$(jq '.allocator.candidates[3].peak_bytes / 1048576 | . > 70 and . < 100' result)" true
fi

choose app '1000 1000 1005 900'
expect_match result '^Allocator  unchanged'
expect_equal "$(readelf -d app.fast | grep 0x0000)" "$(readelf -d app | grep 0x0000)"

expect_failure 2 'takes a percentage' hone tune app -o none --allocator --max-memory-growth much -- {}
expect_failure 2 'needs --allocator' hone tune app -o none --max-memory-growth 5 -- {}
