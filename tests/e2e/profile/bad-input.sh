#!/usr/bin/env bash
# Whatever is wrong, there is one warning and the program runs on.
# plain-only
. "$(dirname "$0")/common.sh"
compile life -fprofile-generate
compile plugin -fprofile-generate -Done=plugin_one
link life life.o plugin.o
live other/%m 2
link life life.o

expect_warning 'not a folder' life/profile 10 '(' 2 ')'
expect_warning 'cannot be made' /proc/missing/profile 10
expect_warning 'has %m twice' '%m%m' 10
expect_work 10 default.profraw
TMPDIR='' expect_warning 'TMPDIR is not set' '%t/profile' 10
(ulimit -f 8 && expect_warning 'limit on file size' small/profile 10)
expect_files 0 small
on_full_disk full 8k sh -ec 'LLVM_PROFILE_FILE=full/%m ./life 10; ls -A full' &>warnings
expect_match warnings '^hone: .*no space left'
expect_equal "$(wc -l <warnings)" 1
live /dev/null 10 '(' 2 ')'
expect_warning 'written at exit' /dev/stdout 10 | cat >piped
expect_work 10 piped

# Nor does a standard error that is closed or broken stop it.
LLVM_PROFILE_FILE=life/profile ./life 2>&-
mkfifo broken
true <broken &
exec 3>broken
wait $!
LLVM_PROFILE_FILE=life/profile ./life 2>&3

# expect_set_aside REGEX COMMAND...: the command spoils the pool's file.
expect_set_aside() {
  rm -rf pool
  live pool/%m 10
  local file=(pool/*)
  "${@:2}" "${file[0]}"
  cp "${file[0]}" spoiled
  expect_warning "$1.*moved to" pool/%m 4
  cmp spoiled "${file[0]}.aside-1"
  expect_work 4 "${file[0]}"
}
overwrite() { printf '\x7f\x7f\x7f\x7f\x7f\x7f\x7f\x7f' | dd of="$2" bs=1 seek="$1" conv=notrunc status=none; }
append() { echo rubbish >>"$1"; }

expect_set_aside 'another binary' cp other/*
expect_set_aside damaged cp life.o
expect_set_aside damaged append
expect_set_aside 'cut short' truncate -s -4096
expect_set_aside 'cut short' truncate -s 300
read -r ids records before counters after _ last < <(od -An -tu8 -w56 -j16 -N56 pool/*_0)
first_counter=$((128 + ids + 64 * records + before))
names=$((first_counter + 8 * counters + after + last))
for offset in 0 24 200 "$first_counter" "$names"; do
  expect_set_aside damaged overwrite "$offset"
done
: >empty
live empty 10
expect_work 10 empty

VERSION=14 compile plugin -fprofile-generate -Done=plugin_one
link life life.o plugin.o
expect_warning 'incompatible compilers' mixed 10 '(' 2 ')' reset
[[ ! -e mixed ]] || die "a profile of mixed objects"
