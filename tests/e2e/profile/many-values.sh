#!/usr/bin/env bash
# A slot that runs out of room for values is replaced by a larger one, and no value is lost.
# targets: x86_64 aarch64
# plain-only
. "$(dirname "$0")/common.sh"
compile targets -fprofile-generate -O0
link life targets.o

# expect_targets DISTINCT CALLS: at each of the 1,024 sites, in merged.txt.
expect_targets() {
  expect_equal "$(awk -F: '/^target[0-9]+:[0-9]+$/ { n++; sum += $2 } END { print n, sum }' merged.txt)" \
    "$((1024 * $1)) $((1024 * $2))"
  expect_equal "$(calls_of calls10)" "$2"
}
recover() { hone merge --text "$1" -o merged.txt >/dev/null 2>&1; }

live exit 0 24
read_profile exit
expect_targets 24 24
live killed 0 24 kill
recover killed
expect_targets 24 24
live forked 0 12 fork
read_profile forked
expect_targets 12 24
WARNS=1 live /dev/stdout 0 24 | cat >piped
read_profile piped
expect_targets 24 24

# Each run fits, but their sum does not. Once it has grown, the pool keeps its size.
for first in 0 4 8 12 16 20; do
  live pool/%m $first 4
  live killed-pool/%m $first 4 kill
done
read_profile pool
expect_targets 24 24
recover killed-pool
expect_targets 24 24
live pool/%m 0 24
size=$(stat -c %s pool/*)
live pool/%m 0 24
expect_equal "$(stat -c %s pool/*)" "$size"

# Threads that count while the log moves may lose a few values, but none goes to another site.
live threads 0 24 threads
read_profile threads
found=$(grep -cE '^target[0-9]+:1$' merged.txt)
((found > 24500)) || die "only $found values"
expect_no_match merged.txt '^target[0-9]+:([2-9]|1[0-9])'

[[ ${#RUN[@]} != 0 ]] || (ulimit -f 600 && expect_warning 'no room for some value' limited 0 24)
