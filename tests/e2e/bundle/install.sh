#!/usr/bin/env bash
# install, status and uninstall, beside real runs of apt and dpkg.
. "$(dirname "$0")/common.sh"

for release in 1 2; do
  build_sample tree$release$SAMPLE -DRELEASE=$release
  pack tree$release hone-sample $release
done
install_first_release
tune_two
$SAMPLE/driver self 1 library 1 >expected

echo "owner, mode, times, attributes and hard links stay, and uninstall restores the bytes"
((REAL_UID != 0)) || chown 65534:65534 $SAMPLE/driver
chmod 6751 $SAMPLE/driver
((REAL_UID != 0)) || setcap cap_net_raw=p $SAMPLE/driver
((REAL_UID != 0)) || setfacl -m u:12345:r $SAMPLE/libwork.so
snapshot >before
metadata >metadata.before
$SAMPLE/driver self 300 >/dev/null & # a file that is in use can be replaced
hone install fast >listed
wait $!
expect_equal "$(grep -c "^installed  $SAMPLE/" listed)" 2
expect_equal "$(./versions driver alias libwork.so child)" 'tuned tuned tuned original'
metadata | diff metadata.before -
[[ $SAMPLE/driver -ef $SAMPLE/alias ]]
$SAMPLE/driver self 1 library 1 | diff expected -
expect_status 0 'current current' fast
expect_match <(dpkg -V hone-sample) "^\?\?5\?{6} +$SAMPLE/libwork.so$"
expect_equal "$(hone run fast -- ./versions driver 2>&1)" tuned
hone install fast >/dev/null
hone uninstall fast >/dev/null
snapshot | diff before -
expect_no_state
hone uninstall fast 2>notes
expect_match notes 'nothing was installed'

echo "a reinstalled package gets the tuned files back, without the user's folder or hone"
cp -r fast gone
cp "$(command -v hone)" gone-hone
./gone-hone install gone >/dev/null
rm -r gone gone-hone
apt install --reinstall ./1.deb
expect_equal "$(./versions driver alias libwork.so)" 'tuned tuned tuned'
expect_equal "$(stat -c '%a %h' $SAMPLE/driver)" '755 2'

echo "an upgrade wins, and uninstall does not undo it"
apt install ./2.deb
diff -r tree2$SAMPLE $SAMPLE
expect_match apt.log 'driver has been upgraded.* outdated'
expect_status 1 'outdated outdated' fast
expect_status 1 'outdated outdated'
expect_failure 1 'nothing was installed' hone install fast
apt install --reinstall ./2.deb
expect_no_match apt.log outdated
apt install ./1.deb
expect_equal "$(./versions driver libwork.so)" 'tuned tuned'
dpkg -i 2.deb >/dev/null
hone uninstall gone >listed
expect_equal "$(grep -c '^left .*has changed' listed)" 2
diff -r tree2$SAMPLE $SAMPLE
[[ ! -e $HOOK ]]

echo "a second bundle takes over a file"
tune_two
tune $SAMPLE/libwork.so -o other/ --shuffle 1 --runs 0 -- $SAMPLE/driver library 1
hone install fast >/dev/null
hone install other >/dev/null 2>notes
expect_match notes 'installed from .*/fast before'
hone uninstall fast >/dev/null
expect_equal "$(./versions driver libwork.so)" 'original tuned'
hone uninstall --all >/dev/null
diff -r tree2$SAMPLE $SAMPLE

echo "the hook never fails apt, and trusts only root's state"
hone install fast >/dev/null
chmod o+w /var/lib/hone
apt install --reinstall ./2.deb
expect_match apt.log 'another user can write'
expect_equal "$(./versions driver)" original
chmod o-w /var/lib/hone
for copy in /var/lib/hone/*/tuned; do echo >>"$copy"; done
apt install --reinstall ./2.deb
expect_match apt.log 'copy is damaged'
diff -r tree2$SAMPLE $SAMPLE
hone uninstall fast >/dev/null

echo "two calls at once take turns"
hone install fast >/dev/null &
hone install fast >/dev/null
wait $!
hone uninstall fast >/dev/null &
hone uninstall fast >/dev/null
wait $!
diff -r tree2$SAMPLE $SAMPLE
expect_no_state

echo "a removed package stays removed"
hone install fast >/dev/null
apt remove hone-sample
expect_status 1 'missing missing' fast
hone uninstall fast >/dev/null
[[ ! -e $SAMPLE && ! -e $HOOK ]]
