#!/usr/bin/env bash
# The store is freestanding, and its pools count exactly whatever happens to processes and files.
# targets: x86_64 aarch64
# plain-only
. "$(dirname "$0")/../common.sh"

$CC -O2 -ffreestanding -fPIE -fvisibility=hidden -mgeneral-regs-only -nostdlib -r -o store.o \
  "$TESTS"/../runtime/store/*.c
expect_equal "$("$TARGET-linux-gnu-nm" -u store.o)" ""
expect_equal "$("$TARGET-linux-gnu-size" store.o | awk 'NR == 2 { print $2 + $3 }')" 0
$CC -O1 -I"$TESTS/../runtime" -o user "$HERE/programs/pool_user.c" store.o

count() { run ./user count "$@" 2>warnings; }
expect_pool() { expect_equal "$(run ./user read "$1")" "$2"; }
expect_warning() {
  expect_match warnings "$1"
  expect_equal "$(wc -l <warnings)" 1
}

# Runs reuse a slot, also after a kill. Only processes that are alive at once add slots.
count a/b/pool one 0
count a/b/pool one kill || true
count a/b/pool one 0
expect_pool a/b/pool "1 3 2 3000000"
count a/b/pool one 20
count a/b/pool one 20
expect_pool a/b/pool "21 45 44 45000000"
expect_equal "$(ls -A a/b)$(<warnings)" pool

count 'each/%p' one 3
files=(each/*)
expect_equal "${#files[@]}" 4
for file in "${files[@]}"; do expect_pool "$file" "1 1 1 1000000"; done

TMPDIR=$PWD/tmp count '%t%c%h-%b-%m-%%-%5' one 0
expect_pool "tmp/$(uname -n)-01ab-77_0-%%-%5" "1 1 1 1000000"
count '%m%2m' one 0
expect_warning 'has %m twice; the profile goes to fallback'
expect_pool fallback "1 1 1 1000000"
ln -s target link
count link one 0
expect_pool target "1 1 1 1000000"

count a/b/pool two 0
expect_warning 'another binary; it was moved to .*/pool.aside-1'
expect_pool a/b/pool.aside-1 "21 45 44 45000000"
truncate -s -1 a/b/pool
count a/b/pool two 0
expect_warning 'cut short'

# Of many processes that meet a damaged file, one moves it.
echo rubbish >raced
for _ in {1..20}; do run ./user count raced one 0 2>>raced.log & done
wait
expect_equal "$(run ./user read raced | cut -d' ' -f2-)" "20 20 20000000"
expect_equal "$(cat raced.aside-*) $(wc -l <raced.log)" "rubbish 1"

# A pool of the first release takes more runs.
gzip -dc "$HERE/pool-version-1.gz" >sample
count sample one 0
expect_pool sample "1 2 2 2000000"

count user/pool one 2
expect_warning 'not a folder'
mkfifo pipe
count pipe one 0
expect_warning 'not a regular file'
(ulimit -f 100 && count small/pool one 0)
expect_warning 'limit on file size'
expect_equal "$(ls -A small)" ""
# Children for which the file cannot grow count in their parent's slot.
(ulimit -f 400 && count small/pool one 1)
expect_pool small/pool "1 1 1 2000000"
