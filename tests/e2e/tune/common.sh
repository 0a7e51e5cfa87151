# Sourced by the tests of hone tune. Builds ./app, and checks that no run leaves files behind.
# shellcheck shell=bash
. "$(dirname "${BASH_SOURCE[0]}")/../rewrite/common.sh"
export TMPDIR="$WORK/tmp %p"
mkdir "$TMPDIR"
exec </dev/null
$CC -O1 -w "$PROGRAMS"/{dispatch,main}.c -o app

# tune ARG...: leaves the result in ./result, and the notes in ./notes.
tune() {
  hone tune "$@" >result 2>notes || die "hone tune $* failed: $(<notes)"
  expect_equal "$(ls -A "$TMPDIR")" ""
}

# refused REGEX BINARY ARG...
refused() {
  expect_failure 1 "$1" hone tune "$2" -o refused.out "${@:3}"
  [[ ! -e refused.out ]] || die "a failure left an output"
  expect_equal "$(ls -A "$TMPDIR")" ""
}

# For commands: prints which version of a binary it is.
cat >version <<'SCRIPT'
#!/bin/sh
readelf -SW "$1" | awk '/hone\.counters/ { counts = 1 } /hone\.text/ { copies = 1 }
  END { print counts ? "instrumented" : copies ? "tuned" : "original" }'
SCRIPT
chmod +x version
