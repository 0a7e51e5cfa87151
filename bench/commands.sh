#!/usr/bin/env bash
# Measures bundles of whole commands.   commands.sh HONE [OPTION...]; --help lists the options.
set -euo pipefail
here=$(dirname "$0")
"$here/../scripts/install-packages.sh" bench
exec python3 -B "$here/speed/commands.py" "$@"
