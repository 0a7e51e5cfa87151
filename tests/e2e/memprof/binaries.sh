#!/usr/bin/env bash
# Addresses are named from the right binaries, wherever their debug information is; else hone says why not.
. "$(dirname "$0")/common.sh"
SMALL=_ZN6shapes5smallEv

clang++-22 -O2 -fmemory-profile "${DEBUG[@]}" "${STACKS[@]}" -shared -fPIC "$PROGRAMS/library.cpp" -o library.so
build 22 app -Wl,--no-as-needed ./library.so
build 19 other -no-pie
collect app.raw ./app 2
collect other.raw ./other 3
merge app.raw other.raw --binary library.so --binary other --binary app -o all.memprof
expect_allocations all.memprof in_library 2
expect_allocations all.memprof $SMALL 5

merge app.raw --binary app -o app.memprof
expect_allocations app.memprof in_library 0
records app.memprof >expected
same_from() {
  merge app.raw --binary "$1" -o same.memprof
  records same.memprof | diff expected -
}
for method in zlib zstd; do
  llvm-objcopy-22 "--compress-debug-sections=$method" app compressed
  same_from compressed
done
objcopy --only-keep-debug app app.debug
objcopy --strip-all --add-gnu-debuglink=app.debug app stripped
same_from stripped
same_from app.debug
id=$(readelf -n app | awk '/Build ID/ { print $3 }')
mkdir -p "debug/.build-id/${id:0:2}"
mv app.debug "debug/.build-id/${id:0:2}/${id:2}.debug"
HONE_DEBUG_PATH=$PWD/debug same_from stripped

refused() {
  expect_failure 1 "$1" hone merge -o refused.memprof "${@:2}"
  [[ ! -e refused.memprof ]] || die "an output despite the failure"
}
refused 'app.debug, which is missing' app.raw --binary stripped
expect_match failure.err HONE_DEBUG_PATH
strip -g -o bare app
refused 'bare: it has no debug information' app.raw --binary bare
expect_match failure.err 'build it with -g'
refused "other: its build id is '[0-9a-f]+', but app.raw comes from .*$id" app.raw --binary other
refused 'it holds only addresses' app.raw
expect_match failure.err --binary
head -c -8 app.raw >cut.raw
refused 'cut.raw: at offset 0: a dump needs' cut.raw --binary app
head -c 400 app.memprof >cut.memprof
refused 'cut.memprof: at offset' cut.memprof

OPTIONS=malloc_context_size=1 collect shallow.raw ./app
refused 'too shallow' shallow.raw --binary app
expect_match failure.err 'malloc_context_size'
OPTIONS=malloc_context_size=2 collect shallow.raw ./app
merge shallow.raw --binary app -o shallow.memprof
expect_match merge.err 'too shallow.*-fno-omit-frame-pointer'

DEBUG=(-gmlt)
build 22 lines
collect lines.raw ./lines
merge lines.raw --binary lines -o lines.memprof
expect_match merge.err 'match nothing.*-fdebug-info-for-profiling'
