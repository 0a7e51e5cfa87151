#!/usr/bin/env bash
# Installs the Debian packages of the named groups that are missing. The group G is every file
# scripts/packages/G.txt and G-*.txt, with one package on a line.
set -euo pipefail
shopt -s nullglob
cd "$(dirname "$0")/packages"

lists=()
for group; do lists+=("$group"{.tx[t],-*.txt}); done
mapfile -t wanted < <(sed 's/ *#.*//; /^$/d' "${lists[@]}" </dev/null | sort -u)

if ! command -v dpkg-query >/dev/null; then
  echo "Not a Debian system; install the equivalents of: ${wanted[*]}" >&2
  exit 0
fi
mapfile -t missing < <(
  dpkg-query -Wf '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u |
    comm -13 - <(printf '%s\n' "${wanted[@]}")
)
((${#missing[@]})) || exit 0

as_root=()
((EUID == 0)) || as_root=(sudo)
echo "Installing ${missing[*]}" >&2
"${as_root[@]}" apt-get -qq update
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 \
  install --no-install-recommends "${missing[@]}" >/dev/null
