#!/usr/bin/env bash
# Builds hone for AArch64 in FOLDER, and has it instrument and optimize a program under qemu. Both
# outputs must be those of the native hone, byte for byte.   cross-build.sh HONE FOLDER
set -euo pipefail
native=$(realpath "$1")
mkdir -p "$2"
folder=$(realpath "$2")
source=$(cd "$(dirname "$0")/.." && pwd)
root=$folder/root

[[ -d $root ]] || "$source/bench/workloads/unpack-arm64.sh" "$root" \
  lib{cjson,deflate,dw,elf,iberty,md,xxhash,yaml,zstd,zycore,zydis}-dev \
  libcjson1 libdeflate0 libdw1 libelf1 libmd0 libxxhash0 libyaml-0-2 libzstd1 libzycore1.4 libzydis4.0 \
  libbz2-1.0 liblzma5 zlib1g
libraries=$root/usr/lib/aarch64-linux-gnu:$root/lib/aarch64-linux-gnu
cmake -G Ninja -S "$source" -B "$folder/build" --log-level=WARNING -DCMAKE_SYSTEM_NAME=Linux \
  -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
  -DCMAKE_C_FLAGS="-isystem $root/usr/include" \
  -DCMAKE_EXE_LINKER_FLAGS="-L${libraries%:*} -Wl,-rpath-link,$libraries"
cmake --build "$folder/build" --target hone

cd "$folder"
emulated=(qemu-aarch64 -L /usr/aarch64-linux-gnu -E "LD_LIBRARY_PATH=$libraries")
for target in aarch64 x86_64; do
  run=()
  [[ $target == x86_64 ]] || run=("${emulated[@]}")
  rm -rf profile
  "$target-linux-gnu-g++" -O2 -w "$source"/tests/e2e/rewrite/programs/{exceptions.cc,main.c} -o app
  "${emulated[@]}" build/hone instrument app -o app.counting --profile "$folder/profile/%m"
  "$native" instrument app -o native --profile "$folder/profile/%m" >/dev/null
  cmp app.counting native
  cmp <("${run[@]}" ./app train) <("${run[@]}" ./app.counting train)
  "${emulated[@]}" build/hone optimize app -p profile -o app.fast
  "$native" optimize app -p profile -o native >/dev/null
  cmp app.fast native
  cmp <("${run[@]}" ./app test) <("${run[@]}" ./app.fast test)
done
echo "hone for AArch64 wrote the same files as this one, for both architectures"
