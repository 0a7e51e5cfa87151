#!/usr/bin/env bash
# rustc's coverage and PGO instrumentation count exactly too.
# plain-only
. "$(dirname "$0")/common.sh"
read -ra rust_flags < <(hone flags profile --rustc)

for kind in instrument-coverage profile-generate; do
  rustc -Awarnings "-C$kind" -Cllvm-args=-pgo-instrument-entry "$PROGRAMS/life.rs" "${rust_flags[@]}"
  live "$kind/ends/exit" 10
  for ending in kill abort _exit exec; do live "$kind/ends/$ending" 10 "$ending"; done
  expect_work 50 "$kind/ends"
  live "$kind/fork" 10 '(' 4 ')' 20 '(' 100 kill ')'
  # For coverage, each child starts with its parent's counts.
  if [[ $kind == *coverage ]]; then calls=174; else calls=134; fi
  expect_work $calls "$kind/fork"
  live "$kind/pool/%m" crowd 1000
  expect_work 200000 "$kind/pool"
done
