#!/usr/bin/env bash
# run.sh HONE: how long the page of a heap profile with 100,000 call paths takes to write, to open and
# to answer, in Chromium and Firefox.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
hone=$(realpath "$1")
"$here/../../scripts/install-packages.sh" test-report
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export HOME=$work NODE_PATH=/usr/share/nodejs

gcc -g -O1 "$here/../../tests/e2e/report/programs/paths.c" -o paths
# Below its last branch, each path has 15 more frames that it shares with no other.
"$hone" heap -o paths.heap -- ./paths 5 15
TIMEFORMAT='hone report: %R s'
time "$hone" report paths.heap -o paths.html
echo "the page: $(stat -c %s paths.html) bytes"
for browser in chromium firefox; do node "$here/measure.js" $browser; done
