"""branch_records.py PROGRAM LISTING TRACE OUT: writes the perf.data that a processor with branch
records would, from objdump's listing of a non-PIE program and QEMU's trace of its instructions.
Prints how many jumps within the program were taken."""
import os
import re
import struct
import sys

program, listing, trace, out = sys.argv[1:]
BASE, DEPTH = 0x400000, 32

lines = re.findall(r"^ *([0-9a-f]+):\t(?:notrack |bnd )?(\S+)", open(listing).read(), re.M)
names = {int(address, 16): name for address, name in lines}
addresses = sorted(names)
following = dict(zip(addresses, addresses[1:]))
steps = [int(pc, 16) for pc in re.findall(r"^Trace .*\[\w+/(\w+)/", open(trace).read(), re.M)]
taken = [(a, b) for a, b in zip(steps, steps[1:]) if b not in (a, following.get(a))]
print(sum(not re.match("call|ret|blr?$", names[a]) for a, b in taken))


def record(kind, body):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, 2, 8 + len(body)) + body


records = record(1, struct.pack("<IIQQQ", 7, 7, BASE, 1 << 24, 0) + os.path.abspath(program).encode() + b"\0")
for start in range(0, len(taken), DEPTH):
    window = taken[start:start + DEPTH][::-1]
    records += record(9, struct.pack("<QIIQ", window[0][1], 7, 7, len(window)) +
                      b"".join(struct.pack("<QQQ", a, b, 2) for a, b in window))

IP_TID_BRANCHES, ANY_USER_BRANCH = 0x803, 9
attribute = struct.pack("<IIQQQ40xQ32x", 0, 112, 0, 1000, IP_TID_BRANCHES, ANY_USER_BRANCH) + bytes(16)
header = struct.pack("<8s8Q32x", b"PERFILE2", 104, len(attribute), 104, len(attribute),
                     104 + len(attribute), len(records), 0, 0)
open(out, "wb").write(header + attribute + records)
