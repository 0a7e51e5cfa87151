# Shared by the tests of the heap runtime.
# shellcheck shell=bash disable=SC2034
. "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
ulimit -c 0

PROGRAMS=$TESTS/e2e/allocations/programs
read -ra FLAGS < <(hone flags heap --target "$TARGET")
LIBRARY=${FLAGS[1]}

# record FILE STATUS COMMAND...: profiles the command, which ends with STATUS, and reads the result.
record() {
  local file=$1 expected=$2 status=0
  shift 2
  if [[ ${#RUN[@]} == 0 ]]; then
    hone heap -o "$file" -- "$@" 2>record.err || status=$?
  else
    rm -f "$file"
    { run -E "LD_PRELOAD=$LIBRARY" -E "HONE_HEAP_PROFILE=$file" "$@"; } 2>record.err || status=$?
  fi
  [[ $status == "$expected" ]] || die "status $status, expected $expected: $(<record.err)"
  read_heap "$file"
}

read_heap() { hone show --all --json "$@" >heap.json 2>show.err || die "$(<show.err)"; }

# expect_site FUNCTION FIGURE=VALUE...: sums over the contexts whose allocation is in FUNCTION.
expect_site() {
  local name=$1
  shift
  expect_equal "$name $(jq -r --arg name "$name" '
    [.contexts[] | select(.frames[0].symbol == $name)] as $found
    | $ARGS.positional | map(split("=")[0] as $key
      | "\($key)=\(if $key == "contexts" then $found | length else [$found[][$key]] | add // 0 end)")
    | join(" ")' --args "$@" <heap.json)" "$name $*"
}

# expect_stack FUNCTION CALLER...: its one context has these frames, from the innermost, and maybe more.
expect_stack() {
  expect_equal "$(jq -r --arg name "$1" --argjson depth $# '.contexts[]
    | select(.frames[0].symbol == $name) | [.frames[:$depth][].symbol] | join(" ")' heap.json)" "$*"
}

expect_processes() { expect_equal "$(jq -r '"\(.processes) \(.unfinished)"' heap.json)" "$1 $2"; }
