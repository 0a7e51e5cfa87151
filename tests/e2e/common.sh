# Sourced by every end-to-end test. Any failing command fails the test, which runs in a folder of
# its own. Set KEEP=1 to keep that folder.
# shellcheck shell=bash disable=SC2034
set -Eeuo pipefail
export LC_ALL=C

TESTS=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
HERE=$(cd "$(dirname "$0")" && pwd)
HONE_BUILD=${HONE_BUILD:-$TESTS/../build}
# Debian's programs come before a version manager's wrappers, which are also slow to start.
PATH=$HONE_BUILD:/usr/bin:$PATH

TARGET=${TARGET:-$(uname -m)}
CC=$TARGET-linux-gnu-gcc
CXX=$TARGET-linux-gnu-g++
RUN=()
[[ $TARGET == "$(uname -m)" ]] || RUN=("qemu-$TARGET" -L "/usr/$TARGET-linux-gnu")

WORK=$(mktemp -d)
trap '[[ -n ${KEEP:-} ]] && echo "kept $WORK" >&2 || rm -rf "$WORK"' EXIT
trap 'echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
cd "$WORK"

die() {
  echo "${BASH_SOURCE[-1]}:${BASH_LINENO[-2]}: $*" >&2
  exit 1
}

# run PROGRAM ARG...: runs a program that was built for TARGET.
run() { "${RUN[@]}" "$@"; }

# expect_equal ACTUAL EXPECTED
expect_equal() { [[ $1 == "$2" ]] || die "got '$1', expected '$2'"; }

# expect_match FILE REGEX, expect_no_match FILE REGEX
expect_match() { grep -Eq -- "$2" "$1" || die "no '$2' in $1: $(head -c 4000 "$1")"; }
expect_no_match() { ! grep -E -- "$2" "$1" || die "'$2' in $1"; }

# expect_failure STATUS REGEX COMMAND...: exits with STATUS and says REGEX on standard error.
expect_failure() {
  local expected=$1 pattern=$2 status=0
  shift 2
  "$@" >failure.out 2>failure.err || status=$?
  [[ $status == "$expected" ]] || die "exit status $status, expected $expected: $* $(<failure.err)"
  expect_match failure.err "$pattern"
}

# Most containers, and a plain chroot, allow no private mounts.
can_mount() { unshare --mount true 2>/dev/null || unshare --map-root-user --mount true 2>/dev/null; }

# on_full_disk FOLDER SIZE COMMAND...: the new folder has room for SIZE, or for nothing if it cannot
# be a file system of its own.
on_full_disk() {
  mkdir "$1"
  if unshare --map-root-user --mount true 2>/dev/null; then
    # shellcheck disable=SC2016
    unshare --map-root-user --mount sh -ec 'mount -t tmpfs -o "size=$1" none "$0"; shift; exec "$@"' "$@"
  else
    strace -f -qq -o /dev/null -e inject=fallocate,pwrite64,pwritev:error=ENOSPC "${@:3}"
  fi
}
