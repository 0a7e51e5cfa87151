#!/usr/bin/env bash
# The merge tree that both recipes run. Level 0 has a task for each line of the list, and a task of
# any later level merges FAN_IN results of the level below.
#   tree.sh plan LIST OUT          makes a work folder beside OUT, and prints its path
#   tree.sh sizes WORK             prints the number of tasks in each level
#   tree.sh task WORK LEVEL INDEX  runs one task; the last of all writes OUT
# A task's result appears whole or not at all, so a task can be killed and run again at any time.
set -euo pipefail

plan() {
  local list=$1 out work fan_in=${FAN_IN:-32}
  [[ $fan_in =~ ^([2-9]|[1-9][0-9]+)$ ]] || fail "FAN_IN is '$fan_in'; give a number from 2"
  mapfile -t sources < <(sed '1s/^\xef\xbb\xbf//; s/\r$//; /^[[:space:]]*$/d' -- "$list")
  ((${#sources[@]})) || fail "$list names no profiles; put a PATH or a HOST:PATH on each line"
  out=$(realpath -m -- "$2")
  work=$(mktemp -d "$(dirname "$out")/.merge-XXXXXX")
  declare -p out fan_in sources >"$work/plan"
  echo "$work"
}

sizes() {
  local count=${#sources[@]}
  echo "$count"
  while ((count > 1)); do
    count=$(((count + fan_in - 1) / fan_in))
    echo "$count"
  done
}

# merge_source PATH or HOST:PATH: the profiles are merged where they lie.
merge_source() {
  if [[ $1 =~ ^([^-/:][^/:]*):(.+)$ ]]; then
    ${SSH:-ssh -o BatchMode=yes} "${BASH_REMATCH[1]}" \
      "hone merge ${flags[*]@Q} -o - -- ${BASH_REMATCH[2]@Q}" </dev/null
  else
    hone merge "${flags[@]}" -o - -- "$1"
  fi
}

task() {
  local level=$1 index=$2 counts flags inputs=() i attempt result=$work/$1-$2
  mapfile -t counts < <(sizes)
  read -ra flags <<<"${MERGE_FLAGS:-}"
  attempt=$result.$HOSTNAME.$$
  if ((level == 0)); then
    merge_source "${sources[index]}" >"$attempt"
  else
    for ((i = index * fan_in; i < (index + 1) * fan_in && i < counts[level - 1]; i++)); do
      inputs+=("$work/$((level - 1))-$i")
    done
    hone merge "${flags[@]}" -o - "${inputs[@]}" >"$attempt"
  fi
  ((counts[level] > 1)) || result=$out
  mv -- "$attempt" "$result"
}

fail() {
  echo "$0: $1" >&2
  exit 1
}

case ${1:-} in
plan) plan "$2" "$3" ;;
sizes | task)
  work=$2
  # shellcheck source=/dev/null
  . "$work/plan"
  "$1" "${@:3}"
  ;;
*) fail "run merge-parallel.sh or merge-slurm.sh" ;;
esac
