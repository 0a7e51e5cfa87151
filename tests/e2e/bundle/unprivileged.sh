#!/usr/bin/env bash
# plain-only
# An ordinary user tunes and runs the system's files with an installed hone, and can install only
# over their own.
. "$(dirname "$0")/common.sh"
if ((REAL_UID != 0)); then
  echo "It takes root to act as two users." >&2
  exit 77
fi
build_sample $SAMPLE
cmake --install "$HONE_BUILD" --prefix /opt/hone-installed >/dev/null
chmod 755 .
mkdir home
cp versions $SAMPLE/child home
chown -R nobody:nogroup home
cd home
user() {
  setpriv --reuid=nobody --regid=nogroup --clear-groups \
    env -i HOME="$PWD" PATH=/opt/hone-installed/bin:/usr/bin:/bin "$@"
}

user hone tune -o fast --runs 1 --min-share 15 -- $SAMPLE/driver self 60 library 60 >result 2>notes ||
  die "$(<notes)"
expect_equal "$(files_of fast)" 'driver libwork.so'
expect_equal "$(user hone run fast -- ./versions alias libwork.so) $(user hone run fast -- id -un)" \
  'tuned tuned nobody'
expect_failure 1 sudo user hone install fast
expect_failure 1 sudo user hone tune $SAMPLE/driver -o none --in-place -- $SAMPLE/driver

hone install fast >/dev/null
expect_equal "$(find /var/lib/hone $SAMPLE $HOOK ! -user root)" ''
expect_equal "$(user hone status | grep -c '^current .*(installed)')" 2
expect_failure 1 sudo user hone uninstall fast
hone uninstall fast >/dev/null

user hone tune child -o own/ --runs 0 -- ./child self 1 >/dev/null 2>&1
user hone install own >/dev/null
cmp child "own/files$PWD/child"
[[ -d .local/state/hone && ! -e $HOOK ]]
user hone uninstall own >/dev/null
cmp child $SAMPLE/child
