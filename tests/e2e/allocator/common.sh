# Shared by the tests of libhone-alloc and of `hone tune --allocator`.
# shellcheck shell=bash disable=SC2034
. "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
ulimit -c 0
exec </dev/null

PROGRAMS=$TESTS/e2e/allocator/programs
read -ra FLAGS < <(hone flags alloc --target "$TARGET")
LIBRARY=${FLAGS[1]}

# scripts/install-packages.sh unpacks mimalloc for AArch64 here.
[[ ${#RUN[@]} == 0 ]] ||
  export QEMU_SET_ENV=LD_LIBRARY_PATH=/usr/local/lib/hone-arm64/usr/lib/$TARGET-linux-gnu

# preloaded PROGRAM ARG...
preloaded() {
  if [[ ${#RUN[@]} == 0 ]]; then LD_PRELOAD=$LIBRARY "$@"; else run -E "LD_PRELOAD=$LIBRARY" "$@"; fi
}

# choose PROGRAM SCORES [OPTION...]: tunes a build of scored.c, whose scores stand in for its speed.
# Leaves PROGRAM.fast, and the result in ./result.
choose() {
  local scores
  read -ra scores <<<"$2"
  hone tune "$1" -o "$1.fast" --allocator --runs 0 --metric 'score ([0-9]+)' "${@:3}" -- {} "${scores[@]}" \
    >result 2>notes || die "hone tune $* failed: $(<notes)"
}
