"""Lists the sections of ORIGINAL in which a loaded byte of OUTPUT differs, and checks the rules that
loaders set for OUTPUT's program headers.   changed_bytes.py ORIGINAL OUTPUT"""
import struct
import sys


def read(path):
    data = open(path, "rb").read()
    table, count = struct.unpack_from("<Q", data, 32)[0], struct.unpack_from("<H", data, 56)[0]
    headers = [struct.unpack_from("<IIQQQQQQ", data, table + 56 * i) for i in range(count)]
    return data, table, [(h[3], h[2], h[5], h[6]) for h in headers if h[0] == 1]


def loaded(data, segments, address, size):
    for start, offset, stored, _ in segments:
        if start <= address and address + size <= start + stored:
            return data[offset + address - start:][:size]


old, _, old_segments = read(sys.argv[1])
new, table, new_segments = read(sys.argv[2])

base = new_segments[0][0] - new_segments[0][1]
assert loaded(new, new_segments, base + table, 112) == new[table:table + 112], "AT_PHDR of old kernels"
has_large_bss = any(size - stored > 1 << 20 for _, _, stored, size in old_segments)
for before, after in zip(new_segments, new_segments[1:]):
    assert has_large_bss or (before[0] + before[3] - 1) // 4096 < after[0] // 4096, "segments share a page"

start, count, names = struct.unpack_from("<Q", old, 40)[0], *struct.unpack_from("<HH", old, 60)
sections = [struct.unpack_from("<IIQQQQ", old, start + 64 * i) for i in range(count)]
for name, kind, flags, address, offset, size in sections:
    if flags & 2 and kind != 8 and size:
        if loaded(new, new_segments, address, size) != old[offset:offset + size]:
            print(old[sections[names][4] + name:].split(b"\0")[0].decode())
