#!/usr/bin/env bash
# hone run: the tuned files are in place for the command alone, and never once they are outdated.
# shellcheck disable=SC2016
. "$(dirname "$0")/common.sh"
build_sample $SAMPLE
tune_two
$SAMPLE/driver self 1 library 1 >expected

hone run fast -- $SAMPLE/driver self 1 library 1 2>notes | diff expected -
expect_equal "$(hone run fast -- sh -c './versions driver alias libwork.so child' 2>>notes)" \
  'tuned tuned tuned original'
expect_equal "$(hone run fast -- hone run fast -- ./versions driver 2>>notes)" tuned
expect_equal "$(./versions driver alias libwork.so)$(<notes)" 'original original original'

echo "the command is the process that was started"
hone run fast -- sh -c 'echo $$ >pid; kill -USR1 $$' &
status=0
wait $! || status=$?
expect_equal "$status $(<pid)" "$((128 + $(kill -l USR1))) $!"
expect_equal "$(echo piped | hone run fast -- cat)" piped
expect_failure 7 said hone run fast -- sh -c 'echo said >&2; exit 7'
expect_failure 127 'cannot run it' hone run fast -- ./missing
expect_failure 2 'after --' hone run fast

echo "a copy of the bundle works with copies of the originals, which are read only once"
cp -r fast copy
cp $SAMPLE/libwork.so new && mv new $SAMPLE/libwork.so
sleep 0.05
expect_equal "$(hone run copy -- ./versions driver libwork.so 2>&1)" 'tuned tuned'
ASAN_OPTIONS=detect_leaks=0 strace -qq -o trace -e trace=openat hone run copy -- true
expect_no_match trace libwork
hone status copy >listed
expect_equal "$(grep -c '^current ' listed)" 2

echo "an original that changed in one byte, with the same size and time"
touch -r $SAMPLE/libwork.so stamp
printf X | dd of=$SAMPLE/libwork.so bs=1 seek=15 conv=notrunc status=none
touch -r stamp $SAMPLE/libwork.so
expect_equal "$(hone run copy -- ./versions driver libwork.so 2>notes)" 'tuned original'
expect_equal "$(grep -c 'warning: .*libwork.so has changed' notes) $(wc -l <notes)" '1 1'
hone status copy --json >listed && die "status passed an outdated file"
expect_equal "$(jq -r '.files[].status' listed | xargs)" 'current outdated'

echo "a damaged bundle"
truncate -s -1 "copy/files$SAMPLE/driver"
expect_equal "$(hone run copy -- ./versions driver 2>notes)" original
expect_match notes 'driver is missing or damaged'
expect_failure 1 'not the file that the manifest describes' hone install copy
chmod -x "fast/files$SAMPLE/driver"
expect_equal "$(hone run fast -- ./versions driver 2>notes)" original
expect_match notes 'execute permission'

# with_manifest FILTER REGEX: the changed manifest is refused.
with_manifest() {
  jq "$1" fast/manifest.json >copy/manifest.json
  expect_failure 1 "manifest.json: .*$2" hone run copy -- touch ran
}
with_manifest '.version = 2' 'version 2'
with_manifest '.files[1].file = "../outside"' '"file" of file 2'
with_manifest '.files[0].path = "relative"' '"path" of file 1'
with_manifest 'del(.files[0].tuned.xxh128)' '"tuned" of file 1'
with_manifest '.files = []' 'no files'
head -c 200 fast/manifest.json >copy/manifest.json
expect_failure 1 'cut or malformed' hone status copy
expect_failure 1 'not a bundle' hone run . -- touch ran
[[ ! -e ran ]]

echo "version 1 of the manifest, with members that a later release may add, a BOM and CRLF"
mkdir -p stored/files
printf 'original\n' >$SAMPLE/stored
printf 'tuned\n' >stored/files/stored
{ printf '\xef\xbb\xbf' && sed 's/$/\r/' "$HERE/manifest-version-1.json"; } >stored/manifest.json
expect_equal "$(hone run stored -- cat $SAMPLE/stored)" tuned
