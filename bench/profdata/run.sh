#!/usr/bin/env bash
# Measures hone beside llvm-profdata.   run.sh HONE [OPTION...]; --help lists the options.
set -euo pipefail
here=$(dirname "$0")
"$here/../../scripts/install-packages.sh" test-profdata
exec python3 -B "$here/compare.py" "$@"
