#!/usr/bin/env bash
# The __llvm_profile_* calls act on this process's counts alone, also in a slot that others used.
# plain-only
. "$(dirname "$0")/common.sh"
compile life -fprofile-generate
link life life.o

# expect_added CALLS WORD...: what a run adds to a pool that has counts already.
expect_added() {
  rm -rf pool
  live pool/%m 1000 >/dev/null
  live pool/%m "${@:2}"
  expect_work $((1000 + $1)) pool
  expect_values $((1000 + $1))
}

expect_added 4 10 reset 4
expect_added 14 10 write 4 write
expect_added 12 10 write 4 reset 2
expect_added 10 10 dump 4
expect_added 12 10 dump 4 reset 2
expect_added 10 10 signal
expect_added 12 10 '(' 4 reset 2 ')'
expect_added 10 10 dump '(' 4 ')'
expect_added 14 10 name pool/%m 4

# Counts go with the process to its new file, unless they have been written.
expect_added 0 10 name moved/profile 4
expect_work 14 moved/profile
expect_values 14
expect_added 10 10 write 2 name moved/profile 4
expect_work 6 moved/profile
expect_added 0 10 setenv moved/by-environment 4
expect_work 14 moved/by-environment
live unused/profile 10 name moved/killed 4 kill
expect_files 0 unused
expect_work 14 moved/killed
expect_equal "$(live 'x/%%y' print-name)" "$PWD/x/%%y"
expect_warning 'not a folder; it stays in' kept 10 name life/profile 4
expect_work 14 kept

expect_added 0 10 object object 4 '(' 2 ')' kill
expect_work 16 object
live unused/profile object object 4
expect_work 20 object
expect_values 20
live unused/profile 10 stdout 4 | cat >piped
expect_work 14 piped
expect_values 14

expect_added 14 10 write 4 save buffer
expect_work 14 buffer
expect_values 14
expect_added 30 2 load buffer load buffer
expect_added 20 load object

compile plugin -fprofile-generate -Done=plugin_one
link life life.o plugin.o
expect_equal "$(live other load buffer)" refused
expect_work 0 other

# A program that defines __llvm_profile_runtime gets a file only if it asks.
echo 'int __llvm_profile_runtime;' | clang -c -xc - -o manual.o
link life life.o manual.o
live manual 10
[[ ! -e manual ]] || die "an unwanted profile"
live manual 10 write 4
expect_work 10 manual
expect_values 10
