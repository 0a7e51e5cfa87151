#!/usr/bin/env bash
# Coverage of programs that fork equals that of LLVM's runtime, whichever tool merges it.
# plain-only
. "$(dirname "$0")/common.sh"

# report PROGRAM PROFDATA: every line and branch with its count.
report() { "llvm-cov-$VERSION" export -format=lcov "$1" -instr-profile "$2" | grep -E '^(BR)?DA:'; }

# marks SOURCE: from a report, whether each line and branch ran, apart from the lines that only
# children without a normal exit reach.
marks() {
  awk -F '[:,]' 'NR == FNR { skip[FNR] = /child only( \*\/)?$/; next }
    length($NF) > 4 { print "wrapped", $0 }
    !skip[$2] { $NF = $NF > 0; print }' "$1" -
}

# collect PROGRAM PATTERN ARG: leaves the reports of both mergers in PROGRAM.llvm and PROGRAM.hone.
collect() {
  rm -rf raw
  LLVM_PROFILE_FILE=raw/$2 "./$1" "$3" >/dev/null
  profdata merge raw -o merged
  report "$1" merged >"$1.llvm"
  hone merge raw -o merged --clang "$VERSION" >/dev/null 2>&1
  report "$1" merged >"$1.hone"
}

coverage=(-fprofile-instr-generate -fcoverage-mapping)
for VERSION in 14 22; do
  clang "${coverage[@]}" -c "$PROGRAMS/forking.c"
  clang "${coverage[@]}" forking.o -o theirs
  clang "${coverage[@]}" forking.o -o ours "${FLAGS[@]}"
  for way in prefork tree spawn; do
    collect theirs %m $way
    for pattern in %p %m plain; do
      collect ours $pattern $way
      diff ours.llvm ours.hone
      diff <(marks "$PROGRAMS/forking.c" <theirs.llvm) <(marks "$PROGRAMS/forking.c" <ours.llvm)
      [[ $way == spawn ]] || diff theirs.llvm ours.llvm
    done
  done
  line=$(grep -n '_exit(0)' "$PROGRAMS/forking.c" | cut -d: -f1)
  expect_match ours.llvm "^DA:$line,[1-9]$"
done

# A child inherits its parent's counts, and not those that earlier runs left in the pool. It does so
# after the coverage mapping is stripped too, but not in a build for PGO.
clang -O1 "${coverage[@]}" -c "$PROGRAMS/life.c"
link life life.o
for _ in 1 2 3; do live pool/%m 10 '(' 4 ')'; done
expect_work 72 pool
live reset/%m 10 '(' reset 4 kill ')'
expect_work 14 reset
HONE_FORK_INHERITS=0 live off/%m 10 '(' 4 ')'
expect_work 14 off
llvm-objcopy-22 -R __llvm_covmap -R __llvm_covfun -R .comment life
live stripped/%m 10 '(' 4 ')'
expect_work 24 stripped

# The parent is killed too, so only hone's reader can withdraw what the child inherited.
live killed/%p 10 '(' _exit ')' kill
expect_work 20 killed
hone merge --text killed -o merged.txt >/dev/null 2>&1
expect_equal "$(calls_of work)" 10
gunzip <"$HERE/slot-version-2.profraw.gz" >sample
hone merge --text sample -o merged.txt >/dev/null 2>&1
expect_equal "$(calls_of work)" 10

VERSION=$(rustc -vV | awk -F '[ .]' '/^LLVM/ { print $3 }')
read -ra rust_flags < <(hone flags profile --rustc)
rustc -Cinstrument-coverage "$PROGRAMS/forking.rs" -o theirs
rustc -Cinstrument-coverage "$PROGRAMS/forking.rs" -o ours "${rust_flags[@]}"
collect theirs %p-%m -
collect ours %p-%m -
diff ours.llvm ours.hone
diff <(marks "$PROGRAMS/forking.rs" <theirs.llvm) <(marks "$PROGRAMS/forking.rs" <ours.llvm)
