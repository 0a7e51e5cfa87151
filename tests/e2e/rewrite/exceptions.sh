#!/usr/bin/env bash
# C++ exceptions pass through counting and optimized frames.
# targets: x86_64 aarch64
# sanitized-targets: x86_64
. "$(dirname "$0")/common.sh"

check_build exceptions.cc "$CXX" -O2
expect_match app.test terminated
check_stripped
check_build exceptions.cc "$CXX" -O2 -fno-pie -static
check_stripped
check_build faults.cc "$CXX" -O2 -fnon-call-exceptions
