# shellcheck shell=bash

# browse PAGE < SCRIPT: runs the script in the page, and leaves what it logged in seen.txt. Anything
# else on the console fails the test. No host name resolves.
browse() {
  { cat "$1" && echo '<script>' && cat "$TESTS/e2e/report/programs/drive.js" - && echo '</script>'; } >driven.html
  local as_root=()
  ((EUID != 0)) || as_root=(--no-sandbox)
  chromium --headless "${as_root[@]}" --disable-gpu --disable-background-networking \
    --disable-component-update --host-resolver-rules='MAP * ~NOTFOUND' --no-proxy-server \
    --user-data-dir="$WORK/chromium" --enable-logging=stderr --dump-dom "file://$PWD/driven.html" \
    2>chromium.log >/dev/null
  sed -En 's/.*:CONSOLE[^]]*\] "(.*)", source: .*/\1/p' chromium.log >console.txt
  ! grep -v '^seen ' console.txt || die "the console is not clean"
  sed 's/^seen //' console.txt >seen.txt
}
