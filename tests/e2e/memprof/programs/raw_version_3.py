"""Rewrites a raw MemProf file of version 4 or 5 as version 3, which clang 17 and 18 write."""
import struct
import sys

data = sys.stdin.buffer.read()
magic, _, size, segments, blocks, stacks = struct.unpack_from("<6Q", data)
(count,) = struct.unpack_from("<Q", data, blocks)
OLD, NEW = 8 + 132, 8 + 144
kept = data[blocks:blocks + 8] + b"".join(data[blocks + 8 + i * NEW:][:OLD] for i in range(count))
kept += bytes(-len(kept) % 8)
moved = blocks + len(kept)
header = struct.pack("<6Q", magic, 3, moved + size - stacks, segments, blocks, moved)
sys.stdout.buffer.write(header + data[len(header):blocks] + kept + data[stacks:size])
