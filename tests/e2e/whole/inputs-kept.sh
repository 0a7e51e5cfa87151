#!/usr/bin/env bash
# No output replaces an input, under any spelling. A binary that is its own output is kept as
# NAME.orig, and a running total may be added to.
. "$(dirname "$0")/../common.sh"
exec </dev/null

clang-14 -O1 -g -Wl,--build-id "$TESTS/e2e/fleet/programs/visits.c" -o app
clang-14 -fprofile-generate "$TESTS/e2e/fleet/programs/visits.c" -o llvm-counting
LLVM_PROFILE_FILE=app.profraw ./llvm-counting 1
hone instrument app -o counting --profile "$WORK/raw/app.hraw" >/dev/null
./counting 1
hone merge raw -o app.hprof >/dev/null
hone merge raw --text -o app.fdata >/dev/null
hone merge app.profraw -o app.profdata >/dev/null
echo app.profraw | tee list.txt >arguments.rsp
echo 'main start' >renames.txt
echo main >functions.txt
# shellcheck disable=SC2016
echo '"$1" 1' >train.sh

# kept FILE ARGUMENT...: hone refuses to write to @, which is FILE in one spelling after another.
turn=0
kept() {
  cp "$1" before
  ln -sfn "$1" symbolic && ln -f "$1" hard && ln -sfn . here
  local spellings=("$1" "./$1" "$WORK/$1" "here/$1" symbolic hard) arguments=("${@:2}") spelling
  for spelling in "$1" "${spellings[++turn % 6]}"; do
    expect_failure 1 'replace an input|take the place of' hone "${arguments[@]/%@/$spelling}"
    cmp "$spelling" before
  done
  [[ ! -e out ]] || die "a refusal left an output: $*"
}
kept app.hprof optimize app -p app.hprof -o @
kept raw/app.hraw optimize app -p raw -o @
kept raw/app.hraw optimize app -p raw -o out --report @
kept app optimize app -p raw -o out --report @
kept app instrument app -o out --profile @
kept train.sh tune app -o @ -- sh train.sh {}
kept train.sh tune app -o out --report @ -- sh train.sh {}
kept app.fdata bolt app --data app.fdata -o @
kept functions.txt bolt app --data app.fdata --skip-funcs-file functions.txt -o @
kept raw/app.hraw merge raw -o @
kept app.hprof merge app.hprof --text -o @
kept app.profraw merge app.profraw -o @
kept list.txt merge -f list.txt -o @
kept list.txt merge app.profraw list.txt --skip-bad -o @
kept app.hprof merge-fdata app.hprof -o @
kept arguments.rsp profdata merge @arguments.rsp -o @
kept renames.txt profdata merge app.profraw -r renames.txt -o @
kept app.profdata profdata show app.profdata -o @
kept app.profraw profdata overlap app.profdata app.profraw -o @
kept app.hprof export app.hprof -o @
kept raw/app.hraw report raw -o @
kept app heap -o @ -- ./app 1
hone heap -o app.heap -- ./app 1 2>/dev/null
kept app merge app.heap -o @
kept list.txt heap -o @ -- cat list.txt
# shellcheck disable=SC2094
expect_failure 1 'replace an input' hone export - -o app.hprof <app.hprof
expect_failure 1 'take the place of' hone optimize app -p raw -o out --report here/out

echo "running totals keep their permissions"
for total in app.hprof app.fdata app.profdata; do
  chmod 600 $total
  hone merge $total $total -o twice >/dev/null
  hone merge $total $total -o ./$total >/dev/null
  cmp $total twice
  expect_equal "$(stat -c %a $total)" 600
done
hone profdata merge app.profdata app.profraw -o app.profdata

echo "a binary that is its own output"
is_rewritten() { [[ $(readelf -S "$1") == *.hone.text* ]]; }
cp app own
echo earlier >own.orig
hone bolt own -o here/own --data app.fdata >/dev/null 2>notes
expect_match notes 'original is kept as here/own.orig.1$'
expect_equal "$(<own.orig)" earlier
cmp own.orig.1 app
is_rewritten own
rm own && cp app own
hone instrument own -o own >/dev/null 2>notes
expect_match notes 'kept as own.orig.1$'
[[ ! -e own.orig.2 ]]

cp app real && ln -s real alias && ln -s real real.orig
hone optimize alias -p raw -o real >/dev/null 2>&1
cmp real.orig.1 app
is_rewritten real
