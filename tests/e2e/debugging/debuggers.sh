#!/usr/bin/env bash
# In gdb and lldb, breakpoints by name and by line stop as they do in the original, with the same
# frames. A variable has its value or none.
# targets: x86_64 aarch64
# plain-only
. "$(dirname "$0")/common.sh"

builds="gdb $CXX -O2 -gdwarf-5"
[[ $TARGET != x86_64 ]] || builds="both g++ -O2 -gdwarf-5
gdb g++ -O2 -gdwarf-4 -fno-pie -no-pie -gz
gdb g++ -O2 -gdwarf-5 -gsplit-dwarf
gdb clang++-14 -O2 -gdwarf-4
both clang++-22 -O2 -gdwarf-5 -fuse-ld=lld -ffunction-sections"

while read -ra build; do
  build_debugged "${build[@]:1}"
  train app
  optimize app
  compare_stops $GDB
  [[ ${build[0]} == gdb ]] || compare_stops lldb-22
done <<<"$builds"
