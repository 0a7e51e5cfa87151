#!/usr/bin/env bash
# A stripped input's debug file is found by link, by build id or by name, and the output gets one of
# its own that the usual tools find. No output is ever matched with a file that misdescribes it.
# plain-only
. "$(dirname "$0")/common.sh"

link_of() { readelf -p .gnu_debuglink "$1" 2>/dev/null | awk '$2 == "0]" { print $3 }'; }
# by_id FOLDER BINARY: the path of its debug file there.
by_id() {
  local id
  id=$(build_id "$2")
  mkdir -p "$1/.build-id/${id:0:2}"
  echo "$1/.build-id/${id:0:2}/${id:2}.debug"
}
rewrite() { hone optimize "$1" -p app.profile -o "${@:2}" >report 2>notes || die "$(<notes)"; }

build_debugged g++ -O2 -g -Wl,--build-id
train app
optimize app
mv app full
cp app.fast full.fast
objcopy --only-keep-debug --compress-debug-sections full app.debug
objcopy --strip-all --add-gnu-debuglink=app.debug full app.original
objcopy --strip-all full unlinked
original_sum=$(cksum <app.debug)

echo "by link"
rewrite app.original app.fast
expect_match notes 'debug information is in app.fast.debug$'
expect_equal "$(link_of app.fast) $(build_id app.fast)" "app.fast.debug $(build_id app.fast.debug)"
[[ $(build_id app.fast) != "$(build_id full)" ]] || die "the build id is the original's"
expect_equal "$(new_code app.fast)" "$(new_code full.fast)"
expect_no_match <(strings app.fast) 'leaf|debugged'
expect_match <(readelf -SW app.fast.debug 2>&1) '\.debug_info .* C '
expect_no_match <(readelf -aW app.fast.debug 2>&1 >/dev/null | grep -v interpreter) .
hone verify app.original app.fast >/dev/null
compare_frames app.original app.fast addr2line eu-addr2line
expect_valid_dwarf app.debug app.fast.debug
compare_stops gdb

echo "by build id, in and out"
cp app.debug "$(by_id store full)"
HONE_DEBUG_PATH=store rewrite unlinked by-id
mv by-id.debug "$(by_id store by-id)"
gdb -q -batch -nx -iex "set debug-file-directory $PWD/store" -ex 'break shapes::leaf' ./by-id >said
expect_match said 'shapes::leaf\. \([2-9] locations'

echo "by name; another build's file is refused"
rewrite unlinked by-name --debug-file app.debug --dump-after select
expect_match notes 'shapes'
expect_equal "$(new_code by-name)" "$(new_code full.fast)"
expect_failure 1 'app.fast.debug: it is not the debug file of unlinked' \
  hone optimize unlinked -p app.profile -o never --debug-file app.fast.debug
[[ ! -e never && ! -e never.debug ]] || die "a refused rewrite left a file"

echo "without the debug file, the output does not link to it"
rewrite app.original alone --debug-file none
expect_equal "$(link_of alone)" ''
expect_match notes 'app.debug.* no debug information'
rewrite app.original /dev/null
expect_match notes 'gets no debug file'

echo "only an earlier output's debug file is replaced"
rewrite app.original app.fast --keep-calls
expect_equal "$(build_id app.fast.debug)" "$(build_id app.fast)"
cp app.original app
rewrite app app
expect_equal "$(link_of app) $(cksum <app.debug)" "app.hone.debug $original_sum"
echo mine | tee taken.debug >taken.hone.debug
expect_failure 1 'taken.hone.debug: it is in the way' hone optimize app.original -p app.profile -o taken

echo "tune and instrument"
mkdir out
chmod 600 app.debug
hone tune app.original -o out/tuned --runs 0 -- {} train >/dev/null 2>&1
expect_equal "$(cd out && stat -c '%n %a' ./*.debug)" './tuned.debug 600'
compare_frames app.original out/tuned
hone instrument app.original -o counting >/dev/null 2>&1
expect_match <(gdb -q -batch -nx -ex "break debugged.cc:18" counting) "2 locations"

echo "shared by dwz, with a relative link"
mkdir shared
cp full shared/app
g++ -O1 -g -w -I"$PROGRAMS" "$SOURCES/debugged.cc" callees.o main.o -o shared/other
(cd shared && dwz -m common.debug app other && objcopy --only-keep-debug app app.debug &&
  objcopy --strip-all --add-gnu-debuglink=app.debug app)
rewrite shared/app app.fast
compare_frames shared/app app.fast eu-addr2line
cp full app.original
compare_stops gdb

echo "a package of split DWARF, and a missing one"
for compiler in 'clang++-22 -gdwarf-5' 'g++ -gdwarf-4'; do
  # shellcheck disable=SC2086
  build_debugged $compiler -O2 -gsplit-dwarf
  train app
  llvm-dwp-22 ./*.dwo -o app.dwp
  rm ./*.dwo
  rewrite app app.fast
  expect_no_match notes .
  compare_frames app app.fast
done
rm app.dwp
hone tune app -o app.fast --runs 0 -- {} train >/dev/null 2>notes
expect_match notes 'split DWARF of 3 units is missing'
expect_match <(addr2line -e app.fast "$(nm app.fast | awk '/ t exercise$/ { print $1 }')") 'debugged.cc:[1-9]'

echo "rustc"
rustc -O -g "$SOURCES/crash.rs" -o rust
hone tune rust -o rust.fast --runs 0 -- {} >/dev/null 2>&1
compare_frames rust rust.fast
