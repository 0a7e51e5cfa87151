# Sourced by the tests of debuggers, symbolizers and profilers on hone's output.
# shellcheck shell=bash disable=SC2034
. "$(dirname "${BASH_SOURCE[0]}")/../rewrite/common.sh"
SOURCES=$TESTS/e2e/debugging/programs
export DEBUGINFOD_URLS=''
unset HONE_DEBUG_PATH
GDB=gdb emulation=()
if ((${#RUN[@]})); then
  GDB=gdb-multiarch emulation=(--qemu "qemu-$TARGET" --sysroot "/usr/$TARGET-linux-gnu")
fi

# build_debugged COMPILER FLAG...: builds ./app from two units, so that hone inlines across them.
build_debugged() {
  echo "$*"
  rm -rf app* ./*.dwo
  "$@" -w -I"$PROGRAMS" -c "$SOURCES"/{debugged,callees}.cc "$PROGRAMS/main.c"
  "$@" debugged.o callees.o main.o -o app
}

compare_frames() { python3 -B "$TESTS/e2e/debugging/compare_frames.py" "$@"; }

# compare_stops DEBUGGER: for app.original and app.fast, at the marked lines and at some functions.
compare_stops() {
  (cd "$SOURCES" && grep -n '// BREAK' debugged.cc callees.cc) | cut -d: -f1,2 >places
  printf 'shapes::%s\n' leaf inner Box::area complain tail clamp Square::side >>places
  echo main >>places
  python3 -B "$TESTS/e2e/debugging/compare_stops.py" "${emulation[@]}" "$1" app.{original,fast} app places ./app test
}

# expect_valid_dwarf ORIGINAL TUNED: neither checker has more to say of the second.
expect_valid_dwarf() {
  python3 -B "$TESTS/e2e/debugging/compare_errors.py" "$@"
  local file
  for file; do
    { timeout 20 readelf --debug-dump "$file" 2>&1 >/dev/null || true; } | wc -l
  done | sort --check --numeric-sort --reverse
}

new_code() { "$TOOL-objcopy" -O binary -j .hone.text "$1" /dev/stdout | cksum; }
build_id() { readelf -n "$1" 2>/dev/null | awk '/Build ID/ { print $3 }'; }
