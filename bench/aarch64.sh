#!/usr/bin/env bash
# Takes a clang for AArch64 through instrument and optimize, as built and stripped, and checks each
# result under qemu on the held-out input. Prints each step's cost, and BOLT's for the same step.
#   aarch64.sh HONE FOLDER      BOLT needs 11 GiB.
set -euo pipefail
hone=$(realpath "$1")
here=$(cd "$(dirname "$0")" && pwd)
"$here/../scripts/install-packages.sh" aarch64
mkdir -p "$2"
cd "$2"

run() { "$here/workloads/run.sh" clang-aarch64 "$@"; }
# step TITLE COMMAND...: its output goes to step.log.
step() {
  command time -o cost -f '%e s, %U + %S s of CPU, %M KiB' "${@:2}" >step.log 2>&1
  echo "$1: $(<cost) $(sed -n 's/.* : \(taken branches (.*)\)/\1/p' step.log)"
}
layout=(--dyno-stats --icf=1 --reorder-blocks=ext-tsp --reorder-functions=hfsort+ --split-all-cold
  --split-functions)

[[ -f clang ]] || "$here/workloads/build.sh" clang-aarch64 clang
aarch64-linux-gnu-strip clang -o clang-stripped
expected=$(run clang test)
for binary in clang clang-stripped; do
  rm -rf "$binary.profile"
  step "hone instruments $binary" "$hone" instrument $binary -o counting --profile "$PWD/$binary.profile/%m"
  run counting train >/dev/null
  step "hone optimizes $binary" "$hone" bolt $binary -o fast --data "$binary.profile" "${layout[@]}"
  [[ $(HONE_PROFILE=$PWD/held-out/%m run counting test) == "$expected" ]]
  [[ $(run fast test) == "$expected" ]]
  echo "both give the original's output"
done

"$hone" merge-fdata clang.profile -o clang.fdata
# Debian's BOLT has no counting runtime for AArch64, and takes the one of the package for that target.
[[ -d bolt ]] || "$here/workloads/unpack-arm64.sh" bolt libbolt-22-dev
step "BOLT instruments clang" llvm-bolt-22 clang -o counting --instrument \
  --runtime-instrumentation-lib="$(find "$PWD/bolt" -name libbolt_rt_instr.a)"
step "BOLT optimizes clang" llvm-bolt-22 clang -o fast --data clang.fdata "${layout[@]}"
