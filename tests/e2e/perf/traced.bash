# shellcheck shell=bash

# trace PROGRAM: runs it briefly under QEMU, writes PROGRAM.branches as perf would have, and prints
# how many jumps it took.
trace() {
  "$TARGET-linux-gnu-objdump" -d --no-show-raw-insn "$1" >listing.txt
  "qemu-$TARGET" -L "/usr/$TARGET-linux-gnu" -singlestep -d exec,nochain \
    -dfilter 0x400000..0x4000000 -D trace.txt "./$1" 2000 >"$1.out"
  python3 "$HERE/programs/branch_records.py" "$1" listing.txt trace.txt "$1.branches"
}
