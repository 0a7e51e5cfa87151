#!/usr/bin/env bash
# A bundle carries the debug files of its tuned files, and install puts them where gdb looks.
. "$(dirname "$0")/common.sh"

build_sample $SAMPLE -g -Wl,--build-id
objcopy --only-keep-debug $SAMPLE/libwork.so $SAMPLE/libwork.debug
objcopy --strip-all --add-gnu-debuglink=$SAMPLE/libwork.debug $SAMPLE/libwork.so
tune_two
tuned=fast/files$SAMPLE/libwork.so
id=$(readelf -n $tuned | awk '/Build ID/ { print $3 }')
installed=/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug
copy=0x$(objdump -h $tuned | awk '$2 == ".hone.text" { print $4 }')
line_in() { gdb -q -batch -nx -iex 'set debuginfod enabled off' "${@:2}" -ex "info line *$copy" "$1" 2>&1; }

expect_equal "$(cd fast/files$SAMPLE && echo ./*.debug)" "./$id.debug"
expect_match <(line_in $tuned) '^Line [0-9]+ of .*work.c'
hone run fast -- gdb -q -batch -nx -iex "set debug-file-directory $PWD/fast/files" -ex "info line *$copy" \
  $SAMPLE/libwork.so >said 2>&1
expect_match said '^Line [0-9]+ of .*work.c'

hone install fast >/dev/null
cmp "$installed" "fast/files$SAMPLE/$id.debug"
expect_match <(line_in $SAMPLE/libwork.so) '^Line [0-9]+ of .*work.c'
hone uninstall fast >/dev/null
[[ ! -e $installed ]] || die "the debug file was left behind"

echo "a damaged one costs a warning"
echo x >>"fast/files$SAMPLE/$id.debug"
hone install fast >/dev/null 2>said
expect_match said 'without its debug file: .*damaged'
[[ ! -e $installed ]] || die "a damaged debug file was installed"
hone uninstall fast >/dev/null
expect_no_state

echo "refresh writes the debug file of the new release"
build_sample release -g -Wl,--build-id -DRELEASE=2
objcopy --only-keep-debug release/libwork.so $SAMPLE/libwork.debug
objcopy --strip-all --add-gnu-debuglink=$SAMPLE/libwork.debug release/libwork.so $SAMPLE/libwork.so
hone refresh fast &>said || die "$(<said)"
new_id=$(readelf -n $tuned | awk '/Build ID/ { print $3 }')
[[ $new_id != "$id" ]] || die "the file was not tuned again"
expect_equal "$(cd fast/files$SAMPLE && echo ./*.debug)" "./$new_id.debug"
