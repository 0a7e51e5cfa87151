#!/usr/bin/env bash
# Rust's panics unwind through copies.
# plain-only
. "$(dirname "$0")/common.sh"

/usr/bin/rustc -O "$PROGRAMS/panics.rs" -o app
check app
check_stripped
/usr/bin/rustc -C relocation-model=static -C target-feature=+crt-static "$PROGRAMS/panics.rs" -o app
check app
