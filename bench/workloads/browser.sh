#!/usr/bin/env bash
# Loads pages from a folder in headless Chromium, and prints a checksum of each page's final DOM and
# of its screenshot.   browser.sh train|test [CHROMIUM]
#
# The browser runs in its own sandbox, which it refuses to do as root, so root lends it the user
# nobody. It has no network.
set -euo pipefail
input=$1 chromium=${2:-/usr/lib/chromium/chromium}
isolated=(unshare --user --map-current-user --net)
((EUID != 0)) || isolated=(unshare --net setpriv --reuid=nobody --regid=nogroup --clear-groups)

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp -r "$(dirname "$0")"/programs/pages/. "$folder"
((EUID != 0)) || chown -R nobody "$folder"
cd "$folder"

for page in "$input"_*.html; do
  HOME=$folder "${isolated[@]}" "$chromium" --headless --user-data-dir="$folder/profile" \
    --disable-background-networking --disable-component-update --disable-sync --no-first-run \
    --disable-crash-reporter --disable-gpu --disable-partial-raster --hide-scrollbars \
    --window-size=1280,2000 --screenshot="$page.png" --dump-dom "file://$folder/$page" \
    >"$page.dom" 2>log || {
    cat log >&2
    exit 1
  }
  # A page that crashed leaves the exit status at 0.
  grep -q 'data-geometry="[0-9]' "$page.dom"
  sha256sum "$page.dom" "$page.png"
done
