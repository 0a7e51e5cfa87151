# Sourced by the tests of the self-check.
# shellcheck shell=bash disable=SC2034
. "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
PATH=$HONE_BUILD/tests:$PATH
TOOL=$TARGET-linux-gnu
ulimit -c 0
export QEMU_CPU=max,pauth-impdef=on
instrument_options=()

# build_subject FLAG...: leaves ./app, what it prints in ./expected, ./app.counting and ./app.fast.
build_subject() {
  local protection=-fcf-protection
  [[ $TARGET == x86_64 ]] || protection=-mbranch-protection=standard
  $CXX -O2 -falign-functions=64 $protection "$@" "$HERE/programs/subject.cc" -o app
  run ./app >expected
  rm -rf profile
  hone instrument app -o app.counting --profile profile/%m "${instrument_options[@]}" >/dev/null
  run ./app.counting | cmp - expected
  hone optimize app -p profile -o app.fast --max-growth 1000 >/dev/null
  run ./app.fast | cmp - expected
}
