#!/usr/bin/env bash
# In a mount namespace of its own: binds each FILE over its PLACE, and runs the case.
#   run_case.sh CASE train|test [FILE PLACE]...
set -euo pipefail
name=$1 INPUT=$2
shift 2
for (( ; $# > 0; )); do
  mount --bind "$1" "$2"
  shift 2
done
export INPUT
# A new shell, as the shell and the C library are among the cases.
# shellcheck disable=SC2016
exec bash -euo pipefail -c '. "$0"; "case_$1"' "$(dirname "$0")/cases.sh" "$name"
