#!/usr/bin/env bash
# plain-only
# The chosen allocator travels with a bundle, and a program starts without the bundle, hone or
# mimalloc.
. "$(dirname "$0")/common.sh"
cmake --install "$HONE_BUILD" --prefix /opt/hone-installed >/dev/null
PATH=/opt/hone-installed/bin:$PATH
mkdir $SAMPLE
gcc -O1 -fno-builtin "$TESTS/e2e/allocator/programs/scored.c" -o $SAMPLE/app
cp $SAMPLE/app $SAMPLE/child
choose() { tune $SAMPLE/app -o "$1" --allocator --runs 0 --metric 'score ([0-9]+)' -- $SAMPLE/app 10 11 12 13; }
# The program's own allocator, and then its child's.
both=(sh -c "$SAMPLE/app && $SAMPLE/app 1 1 1 1 $SAMPLE/child | tail -1")

choose fast/
expect_equal "$(jq -r '.files[].allocator' fast/manifest.json)" mimalloc-huge
expect_match <(hone show fast) 'with the allocator mimalloc-huge'
if ((REAL_UID == 0)); then
  chmod 755 .
  user() { setpriv --reuid=nobody --regid=nogroup --clear-groups env -i PATH="$PATH" "$@"; }
  expect_equal "$(user hone run fast -- "${both[@]}" | xargs)" 'mimalloc-huge glibc'
  expect_equal "$(user hone run fast -- ls /var/lib | grep -vx hone)" "$(find /var/lib/* -prune ! -name hone -printf '%f\n')"
  expect_no_state
fi
expect_equal "$(hone run fast -- "${both[@]}" | xargs)" 'mimalloc-huge glibc'
# Nothing that the command does in the registry reaches hone's own files.
hone run fast -- rm -rf /var/lib/hone/allocators 2>/dev/null || true
expect_equal "$(hone run fast -- $SAMPLE/app)" mimalloc-huge

choose single
(umask 077 && hone install fast >/dev/null)
expect_equal "$("${both[@]}" | xargs)" 'mimalloc-huge glibc'
((REAL_UID != 0)) || expect_equal "$(user $SAMPLE/app)" mimalloc-huge
hone status >/dev/null
hone uninstall fast >/dev/null
expect_equal "$($SAMPLE/app)" glibc
expect_no_state

hone install fast >/dev/null
expect_equal "$(./single)" mimalloc-huge
rm -r fast /opt/hone-installed
hash -r
expect_equal "$($SAMPLE/app 2>&1) $(./single 2>&1)" 'mimalloc-huge glibc'
mount --bind /dev/null "/usr/lib/$TARGET-linux-gnu/libmimalloc.so.2"
expect_equal "$($SAMPLE/app 2>&1)" glibc
rm -r /var/lib/hone/allocators
expect_equal "$($SAMPLE/app 2>&1)" glibc

hone uninstall --all >/dev/null
choose without/
expect_match result '^Hazard     no mimalloc for .*: mimalloc is not installed'
