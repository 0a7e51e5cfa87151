#!/usr/bin/env bash
# Allocations are counted after a change of user, under limits and in signal handlers. Whatever is
# lost is reported with its cause, by every command that reads the profile.
# plain-only
. "$(dirname "$0")/common.sh"
build=(-O1 -g -w -fno-builtin -fno-optimize-sibling-calls)
$CC "${build[@]}" -o hardships "$PROGRAMS/hardships.c"

expect_no_loss() { expect_equal "$(jq -c .warnings heap.json)" '[]'; }
expect_loss() {
  hone merge profile -o merged >/dev/null 2>merge.err
  hone export merged >/dev/null 2>export.err
  jq -r '.warnings[]' heap.json >warnings
  for file in record.err show.err merge.err export.err warnings; do expect_match "$file" "$1"; done
}
expect_at_least() { (($(jq ".$1" heap.json) >= $2)) || die "$1 is below $2: $(<record.err)"; }

record profile 0 ./hardships same
if [[ $(id -u) == 0 ]]; then
  mkdir empty
  for how in setuid seteuid chroot; do
    record profile 0 ./hardships $how
    expect_site worker allocations=5000 unfreed=5000
    expect_processes 3 0
    expect_no_loss
  done

  # The next program must be able to load the library.
  chmod 755 .
  cp "$LIBRARY" .
  HONE_HEAP_PROFILE=after-exec LD_PRELOAD=$PWD/libhone-heap.so.1 ./hardships exec
  read_heap after-exec
  expect_site worker allocations=5000

  record profile 0 ./hardships raw
  expect_at_least allocations 5000
  expect_loss '2 processes could not add to the file \(permission denied.*5,000 allocations'
  record profile 0 ./hardships close
  expect_site worker allocations=5000 unfreed=5000
  expect_loss 'could not grow \(permission denied'
fi

# limited FLAG SIZE: the program fits in the limit, and must still do so.
limited() {
  local run="ulimit $1 $2 && exec ./hardships work 200000"
  bash -c "$run"
  record profile 0 bash -c "$run"
  expect_at_least allocations 200000
}
limited -v 40000
expect_site worker unfreed=200000
expect_no_loss
limited -v 16000
expect_site worker allocations=200000 unfreed=0
expect_loss 'reached its memory limit \(ulimit -v'
limited -f 1000
expect_site worker unfreed=200000
expect_loss 'could not grow.*ulimit -f'
limited -f 1
expect_loss '1 process could not add to the file.*ulimit -f'

# Signals arrive at any point, also inside the profiler.
$CC "${build[@]}" -shared -fPIC -o reentrant.so "$PROGRAMS/reentrant.c"
$CC "${build[@]}" -o hardships "$PROGRAMS/hardships.c" -Wl,--no-as-needed ./reentrant.so
record profile 0 ./hardships storm
handled=$(awk '/^handled/ { print $2 }' record.err)
expect_site in_handler "allocations=$((2 * handled))" "bytes=$((10 * handled))" unfreed=0
expect_equal "$(jq .unfreed heap.json)" 0

$CC "${build[@]}" -o hardships "$PROGRAMS/hardships.c" "$PROGRAMS/reentrant.c"
record profile 0 ./hardships work 10
expect_loss 'its own malloc linked in'
export ASAN_OPTIONS=detect_leaks=0
clang-22 "${build[@]}" -fsanitize=address -o hardships "$PROGRAMS/hardships.c"
record profile 0 ./hardships work 10
expect_loss "a sanitizer's malloc"
$CC "${build[@]}" -fsanitize=address -o hardships "$PROGRAMS/hardships.c"
record profile 0 ./hardships work 10
expect_site worker allocations=10

$CC "${build[@]}" -static -o hardships "$PROGRAMS/hardships.c"
expect_failure 1 'a static program' hone heap -o profile -- ./hardships work 10

# Every way of starting a program is seen, and one that does not load the profiler is reported.
$CC "${build[@]}" -o starter "$PROGRAMS/starter.c"
for way in execl execle execlp execv vfork spawn system popen; do
  record profile 0 ./starter $way /bin/true
  expect_no_loss
  record profile 0 ./starter $way ./hardships
  expect_match record.err 'started a program that did not load the profiler'
  expect_equal "$(jq .unfinished heap.json)" 0
done
record profile 1 ./starter execv ./missing
expect_no_loss
record profile 0 env -i /bin/true
expect_loss 'did not load the profiler'

echo 'void gone(void) {}' | $CC -shared -o gone.so -xc -
$CC "${build[@]}" -o hardships "$PROGRAMS/hardships.c" -Wl,--no-as-needed ./gone.so
rm gone.so
expect_failure 1 'it ended first' hone heap -o profile -- ./hardships work 10
