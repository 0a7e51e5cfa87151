#!/usr/bin/env bash
# pthread_cancel, backtrace, longjmp and swapcontext.
# targets: x86_64 aarch64
. "$(dirname "$0")/common.sh"

check_build unwinding.c "$CC" -O2 -pthread -fexceptions
check_stripped
check_build unwinding.c "$CC" -O2 -pthread -static
