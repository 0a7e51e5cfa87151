#!/usr/bin/env bash
# Measures large programs, and ones without unwind tables.   large.sh HONE [OPTION...]; --help lists the options.
set -euo pipefail
here=$(dirname "$0")
"$here/../scripts/install-packages.sh" bench
exec python3 -B "$here/speed/large.py" "$@"
