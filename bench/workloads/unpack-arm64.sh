#!/usr/bin/env bash
# Unpacks Debian's packages for AArch64 under ROOT.   unpack-arm64.sh ROOT PACKAGE...
# It keeps a package index of its own, so that the system needs no foreign architecture.
set -euo pipefail
root=$1
shift
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
chmod 755 "$state"
mkdir -p "$root" "$state"/{lists/partial,cache,debs}
: >"$state/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
  -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state/cache")
"${apt[@]}" update
(cd "$state/debs" && "${apt[@]}" download "$@")
for deb in "$state"/debs/*.deb; do dpkg -x "$deb" "$root"; done
