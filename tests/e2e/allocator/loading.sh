#!/usr/bin/env bash
# targets: x86_64 aarch64
# plain-only
# libhone-alloc beside a program's own operators, a C++ library that is loaded later, RTLD_DEEPBIND
# and a system without mimalloc.
. "$(dirname "$0")/common.sh"
ulimit -v $((4 << 20))

expect_equal "$(nm -D --defined-only "$LIBRARY" | grep -c hot_cold)" 10

$CXX -std=c++17 -w -c "$PROGRAMS/replaced.cpp"
$CXX replaced.o -o replaced "${FLAGS[@]}"
run ./replaced

$CXX -w -fno-builtin -shared -fPIC "$PROGRAMS/plugin.cpp" -o plugin.so
$CC -fno-builtin "$PROGRAMS/host.c" -o host
expect_equal "$(run ./host ./plugin.so)" glibc
preloaded ./host ./plugin.so >ordinary.txt
preloaded ./host ./plugin.so deep >deep.txt
expect_equal "$(cat ordinary.txt deep.txt | xargs)" 'mimalloc mimalloc'

# This copy asks for a mimalloc that no system has.
cp "$LIBRARY" .
sed 's/libmimalloc\.so\.2/libmimalloc.so.X/' "${LIBRARY%/*}/libhone-mimalloc.so.1" >libhone-mimalloc.so.1
LIBRARY=$PWD/libhone-alloc.so.1
preloaded ./host ./plugin.so deep >without.txt 2>&1
expect_equal "$(<without.txt)" glibc
