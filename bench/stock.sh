#!/usr/bin/env bash
# Takes Debian's own programs and libraries through instrument and optimize, and checks them on
# work that they were not trained on. Prints the table of docs/compatibility.md.
#   stock.sh HONE [CASE...]      The cases are in stock/cases.sh. KEEP=1 keeps the files.
set -euo pipefail
hone=$(realpath "$1")
shift
here=$(cd "$(dirname "$0")" && pwd)
"$here/../scripts/install-packages.sh" stock
work=$(mktemp -d)
trap '[[ -n ${KEEP:-} ]] && echo "kept $work" >&2 || rm -rf "$work"' EXIT
export DATA=$work/data LC_ALL=C.UTF-8
python3 "$here/stock/make_data.py" "$DATA"
# shellcheck source=stock/cases.sh
. "$here/stock/cases.sh"

# run VERSION INPUT [WRAPPER...]: the case's checksum, with VERSION of its files in their places.
run() {
  local version=$1 input=$2 file mounts=() as_root=()
  shift 2
  for file in "${files[@]}"; do mounts+=("$folder/${file##*/}.$version" "$file"); done
  ((EUID == 0)) || as_root=(--map-root-user)
  rm -rf "$folder/scratch"
  mkdir "$folder/scratch"
  (cd "$folder/scratch" && "$@" timeout 600 unshare "${as_root[@]}" --mount \
    "$here/stock/run_case.sh" "$name" "$input" "${mounts[@]}") </dev/null 2>>"$folder/log" | sha256sum
}

# gives CHECKSUM ARGUMENT...: whether `run` succeeds and prints it.
gives() {
  local actual
  actual=$(run "${@:2}") && [[ $actual == "$1" ]]
}

# each_file COMMAND: calls it with each file and the stem of its versions' names.
each_file() {
  local file
  for file in "${files[@]}"; do "$1" "$file" "$folder/${file##*/}" >>"$folder/log" 2>&1 || return; done
}
keep_original() { cp "$1" "$2.original"; }
instrument() { "$hone" instrument "$1" -o "$2.instrumented" --profile "$2.profile/%m"; }
optimize() { "$hone" optimize "$1" -p "$2.profile" -o "$2.optimized"; }

# Prints the last cells of the case's row; fails with what went wrong.
check_case() {
  local trained expected
  each_file keep_original
  trained=$(run original train) || fail "the original fails"
  expected=$(run original test) || fail "the original fails"
  each_file instrument || fail "not instrumented"
  gives "$trained" instrumented train || fail "DIFFERS in training"
  each_file optimize || fail "not optimized"
  gives "$expected" instrumented test || fail "DIFFERS when instrumented"
  gives "$expected" optimized test perf record -q -e cpu-clock:u -c 100000 -B -N \
    -o "$folder/perf.data" -- || fail "DIFFERS when optimized"
  echo "same | $(python3 -B "$here/stock/share_in_copies.py" "$folder" "${files[@]}")"
}
fail() {
  echo "$1 | | |"
  tail -n 5 "$folder/log" >&2
  exit 1
}

(($#)) || set -- "${CASES[@]}"
failures=0
echo "| Case | Files | Language | Behaviour | In copies | Samples | Size |"
echo "|---|---|---|---|---|---|---|"
for name; do
  read -r language paths <<<"${FILES[$name]:?is not a case}"
  mapfile -t files < <(xargs realpath -e <<<"$paths")
  folder=$work/$name
  mkdir "$folder"
  cells=$(check_case) || ((++failures))
  echo "| $name | ${files[*]##*/} | $language | $cells |"
  [[ -n ${KEEP:-} ]] || rm -rf "$folder"
done
((failures == 0))
