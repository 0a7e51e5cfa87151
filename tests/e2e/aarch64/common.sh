# Sourced by the tests of what is special to AArch64.
# shellcheck shell=bash disable=SC2034
TARGET=aarch64
. "$(dirname "${BASH_SOURCE[0]}")/../rewrite/common.sh"
OWN=$TESTS/e2e/aarch64/programs
# The architected way of signing pointers is slow to emulate.
export QEMU_CPU=max,pauth-impdef=on

# guarded_library FLAG...: builds libpart.so and ./linked. Debian 12's start files and libgcc lack
# landing pads, so BTI can be on only in a library without them.
guarded_library() {
  $CC -O2 -w -fPIC -shared -nostartfiles -mbranch-protection=standard -mno-outline-atomics "$@" \
    -Wl,-z,force-bti -o libpart.so 2>warnings || die "$(<warnings)"
  $CC "$PROGRAMS/main.c" -L. -lpart -Wl,-rpath,"$PWD" -o linked
}

# listing FILE FUNCTION: the instructions of its first copy, each followed by a semicolon.
listing() {
  "$TOOL-objdump" -j .hone.text --disassemble="$2" --no-show-raw-insn "$1" |
    awk -F'\t' 'NF > 1 { sub(/ *(<|\/\/).*/, "", $3); printf "%s %s;", $2, $3 }'
}

# figure FILE KEY: a member of the report that optimize --json wrote for FILE.
figure() { jq -r "$2" "$1.report"; }
