#!/usr/bin/env bash
# Jumps that hop from island to island: see programs/islands.S.
# targets: aarch64
# plain-only
. "$(dirname "$0")/common.sh"

guarded_library "$PROGRAMS/by_hand.c" "$OWN/islands.S"
observe ./linked test >expected
mv libpart.so original
hone instrument original --skip left_behind -o libpart.so --profile profile/%m >/dev/null
expect_same expected 100 ./linked test
expect_equal "$(hone show profile --json --top 100 | jq '.functions[] | select(.name == "fourth").calls')" 500
expect_equal "$("$TOOL-nm" libpart.so | grep -c hone_stubs)" 2
