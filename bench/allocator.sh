#!/usr/bin/env bash
# Measures the allocators.   allocator.sh HONE [OPTION...]; --help lists the options.
set -euo pipefail
here=$(dirname "$0")
"$here/../scripts/install-packages.sh" bench
exec python3 -B "$here/speed/allocators.py" "$@"
