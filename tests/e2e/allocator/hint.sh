#!/usr/bin/env bash
# plain-only
# Plain `hone tune` mentions --allocator only where malloc or page faults take much of the time.
. "$(dirname "$0")/common.sh"
$CC -O1 "$PROGRAMS/busy.c" -o busy

for work in malloc faults neither; do
  hone tune busy -o busy.fast --runs 0 -- {} $work >/dev/null 2>$work.notes
done
expect_match malloc.notes 'in malloc and free; --allocator'
expect_match faults.notes 'page faults a second; --allocator'
expect_no_match neither.notes --allocator
