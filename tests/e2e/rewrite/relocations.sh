#!/usr/bin/env bash
# Indirect functions, thread-local storage, dlsym and the bounds of sections, however it is linked.
# targets: x86_64 aarch64
# sanitized-targets: x86_64
. "$(dirname "$0")/common.sh"

check_build relocations.c "$CC" -O2 -fPIC -pie -rdynamic -Wl,-z,lazy -D_GNU_SOURCE -DWITH_DLSYM
check_stripped
check_build relocations.c "$CC" -O2 -fno-pie -no-pie -rdynamic -Wl,-z,now -D_GNU_SOURCE -DWITH_DLSYM
# The linker relaxes the accesses, but keeps their relocations.
check_build relocations.c "$CC" -O2 -fPIC -no-pie -Wl,--emit-relocs
check_build relocations.c "$CC" -O2 -static
check_stripped
check_build relocations.c "$CC" -O2 -static-pie
check_stripped
