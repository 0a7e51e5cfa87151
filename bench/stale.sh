#!/usr/bin/env bash
# Measures stale profiles on pairs of releases.   stale.sh HONE [OPTION...]; --help lists the options.
set -euo pipefail
here=$(dirname "$0")
"$here/../scripts/install-packages.sh" bench
exec python3 -B "$here/speed/stale.py" "$@"
