#!/usr/bin/env bash
# Once a process may have a seccomp filter, the counting copy makes no system call in it.
# qemu-user has no seccomp, so system-calls.sh checks the same rule for AArch64 from a trace.
# plain-only
. "$(dirname "$0")/common.sh"
sources=("$PROGRAMS"/{sandbox,confine,work}.c)

# confines 'FILE...' COUNTED_FILE TOTALS WHO HOW
confines() {
  compare "$1" ./app "$4" "$5"
  expect_match expected '^status 0$'
  expect_equal "$4 $5 $(totals "profile/$2")$(<errors)" "$4 $5 $3"
}

while read -ra flags; do
  echo "${flags[*]}"
  $CC -w "${flags[@]}" "${sources[@]}" -o app
  count app
  for how in prctl syscall syscall-prctl inline; do
    confines app app '2 1 1' parent $how
    confines app app '2 2 0' child $how
  done
  confines app app '2 2 0' parent never
done <<'END'
-O2 -Wl,-z,lazy
-O0 -no-pie -Wl,-z,now,-z,relro
-O2 -fuse-ld=mold -Wl,-z,lazy
-O2 -static
END

echo "the filter is installed by a function that has no copy"
$CC -w -O2 "${sources[@]}" -o app.original
hone instrument app.original -o app.counting --profile "$PWD/profile/app/%m" --skip confine >/dev/null
confines app app '2 1 1' parent prctl

echo "calls that bypass the PLT cannot be watched"
$CC -w -O2 -fno-plt "${sources[@]}" -o app
count app
confines app app '2 1 1' parent syscall

echo "the filter is installed by a library"
$CC -w -O2 -fPIC -shared "$PROGRAMS/confine.c" -o libconfine.so
$CC -w -O2 "$PROGRAMS"/{sandbox,work}.c -L. -lconfine -Wl,-rpath,"$PWD" -o app
count app
confines app app '2 1 1' parent syscall

echo "a library first runs in a child that its program has confined"
$CC -O2 -fPIC -shared "$PROGRAMS/work.c" -o libwork.so
$CC -w -O2 "$PROGRAMS"/{sandbox,confine}.c -L. -lwork -Wl,-rpath,"$PWD" -o app
count libwork.so app
confines libwork.so libwork.so '2 1 1' child prctl
confines 'libwork.so app' libwork.so '2 1 1' child inline
hone show profile/libwork.so/* >shown
expect_match shown "^1 forked child shared a parent's counters"

echo "madvise is refused, so forks are found by process id"
$CC -w "$PROGRAMS/refuse.c" -o refuse
$CC -w -O2 "${sources[@]}" -o app
count app
RUN=(./refuse "$(echo SYS_madvise | $CC -E -P -include sys/syscall.h - | tail -n 1)")
confines app app '2 2 0' parent never
confines app app '2 2 0' child prctl
confines app app '2 1 0' parent prctl
