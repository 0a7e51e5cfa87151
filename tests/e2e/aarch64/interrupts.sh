#!/usr/bin/env bash
# The stack unwinds from any instruction of a copy or of the counting runtime.
# targets: aarch64
# plain-only
. "$(dirname "$0")/common.sh"

$CC -O2 -mbranch-protection=pac-ret -I"$PROGRAMS" "$OWN/interrupted.c" "$PROGRAMS/main.c" -o app
hone instrument app -o app.counting --profile profile/%m >/dev/null
printf 'the unwinder was lost 0 times\nstatus 7\n' >expected
# Otherwise qemu delivers signals only at the start of a block.
QEMU_SINGLESTEP=1 expect_same expected 100 ./app.counting test
