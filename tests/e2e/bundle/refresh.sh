#!/usr/bin/env bash
# After an upgrade the new release runs at once, and it runs tuned after a refresh.
. "$(dirname "$0")/common.sh"

# The names of the library and the plug-in hold the release. Only the library has a SONAME, and a
# separate debug file.
for release in 1 2 3; do
  folder=tree$release$SAMPLE
  build_sample $folder -DRELEASE=$release
  gcc -O1 -g "$HERE/programs/work.c" -DRELEASE=$release -DPART=library -shared -fPIC -Wl,-soname,libwork.so \
    -o $folder/libwork-r$release.so
  objcopy --only-keep-debug $folder/libwork-r$release.so $folder/work.debug
  objcopy --strip-debug --add-gnu-debuglink=$folder/work.debug $folder/libwork-r$release.so
  ln -sf libwork-r$release.so $folder/libwork.so
  mv $folder/plugin.so $folder/plugin-1.$release.so
  ln -s plugin-1.$release.so $folder/plugin.so
  pack tree$release hone-sample $release
done
# In the fourth, the driver is another program.
cp -a tree3 tree4
rm -r tree4/DEBIAN
cp /usr/bin/make tree4$SAMPLE/driver
pack tree4 hone-sample 4

work=(self 1 library 1 plugin 1)
# expect_release NUMBER VERSIONS: of the driver, its hard link, the library and the plug-in.
expect_release() {
  expect_equal "$(./versions driver alias libwork.so plugin.so)" "$2"
  LD_LIBRARY_PATH=tree$1$SAMPLE "tree$1$SAMPLE/driver" "${work[@]}" >expected
  $SAMPLE/driver "${work[@]}" | diff expected -
}
all_tuned='tuned tuned tuned tuned' all_original='original original original original'

install_first_release
tune $SAMPLE/{driver,libwork-r1.so,plugin-1.1.so} -o fast --runs 0 --skip warming --no-split -- \
  $SAMPLE/driver warming 1 "${work[@]}"
cp -a fast trained
hone install fast >/dev/null
hone refresh fast >listed
expect_equal "$(grep -c '^current .*(installed)$' listed)" 3
diff -r fast trained

apt install ./2.deb
expect_release 2 "$all_original"
expect_status 1 'outdated missing missing' fast
hone refresh fast --json >result 2>notes
expect_release 2 "$all_tuned"
expect_status 0 'current current current' fast
expect_status 0 'current current current'
expect_equal "$(files_of fast)" 'driver libwork-r2.so plugin-1.2.so'
jq -e 'all(.files[]; .status == "refreshed" and .installed and .stale.unmatched_percent < 1) and
  .files[1].former_path == "/opt/hone-sample/libwork-r1.so"' result

id=$(readelf -n $SAMPLE/libwork.so | sed -n 's/.*Build ID: //p')
test -s "/usr/lib/debug/.build-id/${id::2}/${id:2}.debug"

echo "the options and the trained profiles stay"
hone optimize tree2$SAMPLE/driver -p trained/profiles$SAMPLE/driver.hprof --stale --skip warming --no-split \
  -o by-hand >/dev/null
cmp by-hand $SAMPLE/driver
expect_no_match <(objdump -t -j .hone.text $SAMPLE/driver) warming
cmp trained/profiles$SAMPLE/libwork-r1.so.hprof fast/profiles$SAMPLE/libwork-r2.so.hprof

echo "a damaged copy is made again, from the original that the registry keeps"
echo >>fast/files$SAMPLE/driver
hone refresh fast >listed 2>notes
expect_match listed '^refreshed .*/driver '
cmp by-hand fast/files$SAMPLE/driver
hone uninstall fast >/dev/null
diff -r tree2$SAMPLE $SAMPLE
expect_no_state

echo "a bundle that is not installed stays so"
cp -a trained idle
hone refresh idle >listed 2>notes
expect_release 2 "$all_original"
expect_equal "$(hone run idle -- ./versions driver libwork.so)" 'tuned tuned'
expect_no_state

echo "the allocator stays"
cp -a trained allocating
jq '.files[0] += {allocator: "mimalloc", allocator_path: "/var/lib/hone/alloc/mimalloc"}' trained/manifest.json \
  >allocating/manifest.json
hone refresh allocating >/dev/null 2>&1
expect_match <(readelf -d allocating/files$SAMPLE/driver) 'PATH.*/var/lib/hone/alloc/mimalloc'
expect_equal "$(jq -r '.files[0].allocator' allocating/manifest.json)" mimalloc

echo "an address means nothing in another build"
cp -a trained by-address
jq '.options = ["--skip=0x1040"]' trained/manifest.json >by-address/manifest.json
expect_failure 1 'selects functions by address' hone refresh by-address
jq '.options = ["--help"]' trained/manifest.json >by-address/manifest.json
expect_failure 1 'which this hone does not know' hone refresh by-address

echo "with --auto-refresh the hook does it, without the user's folder"
hone install idle --auto-refresh >/dev/null
rm -r idle
apt install ./3.deb
expect_release 3 "$all_tuned"
expect_status 0 'current current current'

echo "a failure leaves the package's file"
apt install ./4.deb
expect_match apt.log 'profile of another program'
cmp /usr/bin/make $SAMPLE/driver
expect_equal "$(./versions libwork.so)" tuned
expect_failure 1 'profile of another program' hone refresh fast
expect_equal "$(cut -d' ' -f1 failure.out | xargs)" 'failed refreshed refreshed'
apt install ./2.deb
expect_release 2 "$all_tuned"

echo "a plain install turns it off"
hone refresh fast >/dev/null 2>&1
hone install fast >/dev/null 2>&1
apt install ./3.deb
expect_release 3 "$all_original"
apt remove hone-sample
expect_failure 1 '^' bash -c 'hone refresh fast >&2'
expect_equal "$(cut -d' ' -f1 failure.err | xargs)" 'missing missing missing'
hone uninstall fast >/dev/null
expect_no_state
