#!/usr/bin/env bash
# A rewritten binary keeps its input's mode and extended attributes, or hone names what it lacks.
# Set-id bits never pass to another owner.
. "$(dirname "$0")/../common.sh"
PATH=$PATH:/usr/sbin
exec </dev/null

gcc -O1 "$TESTS/e2e/fleet/programs/visits.c" -o app
hone instrument app -o counting >/dev/null
./counting 1
rights() { stat -c '%a %u %g' "$1" && getfattr -d -m - "$1" | tail -n +2; }

# each_way CHECK: rewrites app in every way, and calls CHECK with the output's name.
each_way() {
  hone instrument app -o instrumented >/dev/null 2>notes && "$1" instrumented
  hone optimize app -p counting.profile -o optimized >/dev/null 2>notes && "$1" optimized
  hone bolt app --data counting.profile -o bolted >/dev/null 2>notes && "$1" bolted
  hone tune app -o tuned --runs 0 -- {} 1 >/dev/null 2>notes && "$1" tuned
  rm instrumented optimized bolted tuned
}
has_same_rights() {
  expect_equal "$(rights "$1")" "$(rights app)"
  expect_no_match notes warning
}

setfattr -n user.origin -v 'built here' app
setfacl -m u:12345:rx app
chmod 4550 app
((EUID != 0)) || setcap cap_net_raw=p app
each_way has_same_rights

# Only root can give a file away.
((EUID == 0)) || exit 0
chown 0:65534 app && chmod 6755 app
keeps_only_setuid() {
  expect_equal "$(stat -c '%a %u %g' "$1")" '4755 0 0'
  expect_equal "$(grep -c "warning: $1 .*lacks the set-group-ID bit" notes)" 1
}
each_way keeps_only_setuid

echo "a binary that is its own output keeps its owner too"
chown 65534:65534 app && chmod 6755 app && setcap cap_net_raw=p app
hone optimize app -p counting.profile -o app >/dev/null 2>&1
expect_equal "$(rights app)" "$(rights app.orig)"
expect_match <(rights app) '^6755 65534 65534$'

echo "without the right to set capabilities"
setpriv --bounding-set=-setfcap hone instrument app.orig -o plain >/dev/null 2>notes
expect_match notes 'lacks .*set-user-ID.*the capabilities'
expect_equal "$(getcap plain)" ''
