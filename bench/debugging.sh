#!/usr/bin/env bash
# Tunes Debian's libraries with their debug packages, and compares what symbolizers and debuggers say
# of the output and of the original. For the first, it also measures hone beside BOLT.
#   debugging.sh HONE [libjvm|libc|libc-aarch64...]
# STEPS may name some of: twin frames errors gdb lldb cost. WORK may name a folder to keep.
# shellcheck disable=SC2317 # the cases and the steps are called by name
set -euo pipefail
hone=$(realpath "$1")
shift
(($#)) || set -- libjvm libc libc-aarch64
here=$(cd "$(dirname "$0")" && pwd)
tools=$here/../tests/e2e/debugging
"$here/../scripts/install-packages.sh" debugging test-debugging
steps=${STEPS:-twin frames errors gdb lldb cost}
work=${WORK:-$(mktemp -d)}
[[ -n ${WORK:-} ]] || trap 'rm -rf "$work"' EXIT
export DEBUGINFOD_URLS='' LC_ALL=C PYTHONDONTWRITEBYTECODE=1

unpack() {
  [[ ! -d root ]] || return 0
  apt-get -qq download "$@" 2>/dev/null
  for deb in ./*.deb; do dpkg -x "$deb" root; done
}

# Each case unpacks its packages under ./root, and sets `library`, `command` and `emulator`.
set_up_libjvm() {
  unpack openjdk-17-jre-headless openjdk-17-dbg
  local home=$PWD/root/usr/lib/jvm/java-17-openjdk-amd64
  library=$home/lib/server/libjvm.so
  command=("$home/bin/java" -Xcomp -XX:+UseSerialGC -XX:CICompilerCount=2 -XX:-UsePerfData -version)
}

# use_libc TRIPLE: the program is gawk, which finds the library beside itself.
use_libc() {
  library=$PWD/root/lib/$1/libc.so.6
  # shellcheck disable=SC2016
  patchelf --force-rpath --set-rpath "\$ORIGIN/../../lib/$1:\$ORIGIN/../lib/$1" root/usr/bin/gawk
  command=("$PWD/root/usr/bin/gawk" -f "$here/debugging/words.awk" /usr/share/common-licenses/GPL-3)
}

set_up_libc() {
  unpack libc6 libc6-dbg gawk
  use_libc x86_64-linux-gnu
}

set_up_libc-aarch64() {
  [[ -d root ]] || "$here/workloads/unpack-arm64.sh" root libc6 libc6-dbg gawk libsigsegv2 libreadline8 libtinfo6 \
    libmpfr6 libgmp10 2>/dev/null
  use_libc aarch64-linux-gnu
  emulator=(qemu-aarch64 -L "$PWD/root") gdb=gdb-multiarch
  debugger_options=(--qemu qemu-aarch64 --sysroot "$PWD/root")
}

# Leaves ./original and ./tuned beside the library, each with a link to its debug file.
tune() {
  local id
  if [[ ! -e original ]]; then
    id=$(readelf -n "$library" | awk '/Build ID/ { print $3 }')
    cp "$root/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug" original.debug
    llvm-objcopy-22 --remove-section .gnu_debuglink --add-gnu-debuglink original.debug "$library" original
  fi
  if [[ ! -e profile ]]; then
    "$hone" instrument original -o "$library" --profile "$PWD/profile/%m" --debug-file none &>/dev/null
    "${emulator[@]}" "${command[@]}" &>/dev/null
  fi
  "$hone" optimize original -p profile -o tuned 2>/dev/null | sed -n '1,2p'
}

new_code() { llvm-objcopy-22 -O binary -j .hone.text "$1" - | cksum; }

# Leaves ./whole, with the DWARF inside.
step_twin() {
  [[ -e whole ]] || eu-unstrip original original.debug -o whole
  llvm-objcopy-22 --strip-debug --remove-section .gnu_debuglink whole twin
  for file in whole twin; do "$hone" optimize "$file" -p profile -o "$file.tuned" &>/dev/null; done
  [[ $(new_code whole.tuned) == "$(new_code twin.tuned)" && $(new_code tuned) == "$(new_code twin.tuned)" ]] &&
    echo "The code is the same with DWARF inside, outside, and without it."
}

# Some differences are expected here, so these comparisons have only to reach their result.
step_frames() { { python3 "$tools/compare_frames.py" --hone "$hone" original tuned addr2line || true; } | grep ' differ;'; }
step_errors() { python3 "$tools/compare_errors.py" original.debug tuned.debug; }

compare_stops() {
  python3 "$here/debugging/choose_places.py" tuned tuned.debug 120 >places
  { python3 "$tools/compare_stops.py" --hits 2 --depth 0 --frames 12 --control "${debugger_options[@]}" "$1" \
    original tuned "$library" places -- "${command[@]}" || true; } | grep 'were hit'
}
step_gdb() { compare_stops "$gdb"; }
step_lldb() { compare_stops lldb-22; }

# Both tools get a plain file with the DWARF inside.
step_cost() {
  [[ $name == libjvm ]] || return 0
  [[ -e whole ]] || eu-unstrip original original.debug -o whole
  llvm-objcopy-22 --decompress-debug-sections whole plain
  "$hone" merge-fdata profile/* >fdata 2>/dev/null
  local measure=(/usr/bin/time -ao costs -f '%U %S %e %M')
  rm -f costs
  "${measure[@]}" "$hone" optimize plain -p fdata -o plain.hone &>hone.log
  "${measure[@]}" llvm-bolt-22 plain --data fdata -o plain.bolt --reorder-blocks=ext-tsp --split-functions \
    --split-all-cold --icf=1 --update-debug-sections &>bolt.log
  "${measure[@]}" "$hone" optimize original -p profile -o tuned &>/dev/null
  printf '%s\n' hone BOLT 'hone, with the compressed debug file' | paste - costs |
    awk -F'\t' '{ split($2, n, " "); printf "%s: %.1f s of CPU time, %.1f s in all, %d MiB\n", $1, n[1] + n[2], n[3], n[4] / 1024 }'
}

status=0
for name; do
  echo "== $name"
  mkdir -p "$work/$name"
  cd "$work/$name"
  root=$PWD/root emulator=() debugger_options=() gdb=gdb
  "set_up_$name"
  cd "$(dirname "$library")"
  tune
  for step in $steps; do "step_$step" || status=1; done
done
exit $status
