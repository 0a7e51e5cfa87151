#!/usr/bin/env bash
# Runs fuzzers for some seconds each.   run.sh FUZZ_BUILD TEST_BUILD SECONDS [NAME...]
# Their first inputs are those in corpus/, and the small files that the end-to-end tests leave behind.
# What they add stays in FUZZ_BUILD/corpus and FUZZ_BUILD/findings. Once a finding is fixed, copy it to
# corpus/NAME, which `make test` replays.
set -euo pipefail
fuzz_build=$(realpath "$1") test_build=$(realpath "$2") seconds=$3
shift 3
committed=$(realpath "$(dirname "$0")/corpus")
cd "$fuzz_build"
(($#)) || mapfile -t all < <(find tests -maxdepth 1 -name 'fuzz_*' -printf '%f\n' | cut -c6- | sort)
(($#)) || set -- "${all[@]}"
longest=40000

gather_seeds() {
  local kept sum file
  kept=$(mktemp -d)
  chmod 1777 "$kept"
  KEEP=1 TMPDIR=$kept ctest -Q -j "$(nproc)" --test-dir "$test_build" -LE plain-only
  mkdir seeds
  find "$kept" -type f -size -${longest}c -exec sha1sum {} + | sort -u -k1,1 | while read -r sum file; do
    cp "$file" "seeds/$sum" 2>/dev/null || continue
    objcopy -O binary -j .eh_frame "$file" "seeds/$sum.eh_frame" 2>/dev/null || true
  done
  chmod -R u+rwX "$kept"
  rm -rf "$kept"
}

[[ -d seeds ]] || gather_seeds
mkdir -p findings
for name; do
  fuzzer=("tests/fuzz_$name" -max_len="$longest" -timeout=60 -artifact_prefix="findings/$name-")
  if [[ ! -d corpus/$name ]]; then
    mkdir -p "corpus/$name"
    "${fuzzer[@]}" -merge=1 "corpus/$name" seeds "$committed/$name" 2>"findings/$name.log"
  fi
  "${fuzzer[@]}" -max_total_time="$seconds" "corpus/$name" 2>"findings/$name.log" || {
    echo "$name: a finding; see $PWD/findings/$name.log" >&2
    exit 1
  }
  echo "$name: $(tail -n 1 "findings/$name.log")"
done
