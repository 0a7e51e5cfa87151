#!/usr/bin/env bash
# Libraries, threads, exec and chdir; and when a file is started anew.
# plain-only
. "$(dirname "$0")/common.sh"

for VERSION in 14 22; do
  compile life -fprofile-generate -fprofile-update=atomic
  compile plugin -fprofile-generate
  link plugin.so -shared plugin.o
  link life life.o -rdynamic
  for name in "$VERSION/plain/profile" "$VERSION/pid/%p" "$VERSION/pool/%m"; do
    live "$name" 10 dlopen ./plugin.so plugin 5 dlclose dlopen ./plugin.so plugin 2 \
      '(' plugin 1 ')' exec ./life 4 dlopen ./plugin.so plugin 10
    expect_work 14 "${name%/*}"
    expect_values 14
    expect_equal "$(calls_of plugin_work)" 18
    [[ $VERSION != 14 ]] || expect_equal "$(targets_of plugin_work)" one:18
  done
done

# Loading a library again takes no new slot and no descriptor.
again=()
for _ in {1..50}; do again+=(dlopen ./plugin.so plugin 1 dlclose); done
live once dlopen ./plugin.so
expect_equal "$(live again "${again[@]}" descriptor)" "$(live /dev/null descriptor)"
expect_equal "$(stat -c %s again)" "$(stat -c %s once)"

live threads thread 100000 thread 100000 name elsewhere join
expect_work 200000 elsewhere
forks=()
for _ in {1..30}; do forks+=('(' 10 reset 2 ')'); done
live threads spin spin "${forks[@]}" join
expect_work 60 threads

mkdir away
live 'relative/%p' 10 chdir away '(' 4 ')' 2
expect_files 0 away
expect_work 16 relative

# As with LLVM's runtime, a plain name holds the last run. Runs that overlap share it.
live plain 10
live plain 4
expect_work 4 plain
mkfifo hold started
LLVM_PROFILE_FILE=plain ./life 10 pause 2 <hold >started &
exec 3>hold
read -r <started
live plain 100
expect_work 110 plain
exec 3>&-
wait $!
expect_work 112 plain

./life 10
expect_work 10 default_*_0.profraw

# gcov's runtime stays LLVM's, and works beside this one.
compile plugin --coverage -Done=plugin_one
link life life.o plugin.o --coverage
live beside 10
expect_work 10 beside
test -s plugin.gcda

# The first release's slots: a process that was killed before it could publish its values.
gzip -dc "$HERE/slot-version-1.profraw.gz" >sample
expect_recovered 10 1 sample
