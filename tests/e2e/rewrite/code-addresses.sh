#!/usr/bin/env bash
# Switch tables, computed goto and function pointers lead to copies, and compare as they did.
# targets: x86_64 aarch64
. "$(dirname "$0")/common.sh"

check_build dispatch.c "$CC" -O2 -fPIE -pie
# Untrained cases and handlers must lead back to the copy.
expect_in_copies 95
optimize app --fold=on
expect_same app.train 99 ./app.fast train
expect_same app.test 95 ./app.fast test
# Both names are at one copy.
expect_equal "$("$TOOL-objdump" -t -j .hone.text app.fast | awk '$NF ~ /^twin_.$/ { print $1 }' | uniq -c | awk '{ print $1 }')" 2
check_stripped
expect_in_copies 95

check_build dispatch.c "$CC" -O2 -fno-pie -static
expect_in_copies 95
check_stripped
