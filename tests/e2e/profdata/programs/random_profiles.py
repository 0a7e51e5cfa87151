#!/usr/bin/env python3
"""random_profiles.py FOLDER RELEASE SEED... [--clean]

Writes FOLDER/SEED/ with a few raw and text profiles that the release's llvm-profdata reads, and
FOLDER/SEED.list with their weights. Raw files come in both byte orders and pointer sizes. Unless
--clean is given there are mismatches, overflows, pseudo counts and sites with too many values.
"""
import hashlib, os, random, struct, sys, zlib

folder, release = sys.argv[1], int(sys.argv[2])
clean = '--clean' in sys.argv
raw_version = 8 if release < 18 else 9 if release == 18 else 10 if release < 23 else 11
kind_count = 3 if raw_version >= 10 else 2


def name_hash(name):
    return int.from_bytes(hashlib.md5(name.encode()).digest()[:8], 'little')


def pad(data):
    return data + bytes(-len(data) % 8)


def uleb(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + uleb(n >> 7)


def new_shape(r):
    sites = [r.choice([0, 0, 1, 3]), r.choice([0, 0, 2]), 0]
    return dict(counters=r.choice([1, 2, 5, 40]), sites=sites,
                bitmap=r.choice([0, 0, 1, 9]) if raw_version >= 9 else 0)


def new_binary(r, functions):
    binary = []
    for name, cfg_hash, shape in r.sample(functions, r.randint(2, len(functions))):
        if not clean and r.random() < .15:
            key = r.choice(list(shape))
            shape = dict(shape, **{key: new_shape(r)[key]})
        binary.append((name, cfg_hash, shape))
    return binary + r.sample(binary, r.randint(0, 1))


def new_run(r, binary, is_text):
    """Yields (name, hash, counters, bitmap, sites by kind) for each function."""
    names = sorted({name for name, _, _ in binary})
    for name, cfg_hash, shape in binary:
        top = r.choice([0, 3, 1000, 1 << 40])
        counters = [r.randint(0, top) for _ in range(shape['counters'])]
        if not clean and r.random() < .1:
            counters[-1] = 1 << 63 if is_text else 1 << 56
        if not clean and is_text and release >= 16 and r.random() < .1:
            counters[0] = (1 << 64) - r.randint(1, 2)
        sizes = 3 if clean or r.random() < .9 else 250
        pools = [(names, min(3, len(names))), (range(2 * sizes), sizes), ([], 0)]
        sites = [[[(value, r.choice([1, 1, 2, r.randint(1, 999)]))
                   for value in r.sample(pool, r.randint(0, most))] for _ in range(count)]
                 for count, (pool, most) in zip(shape['sites'], pools)]
        bitmap = bytes(r.choice([0, 0, 1, 0x82]) for _ in range(shape['bitmap']))
        yield name, cfg_hash, counters, bitmap, sites


def as_text(run, is_ir):
    lines = [':ir'] if is_ir else []
    # llvm-profdata lets a function without a bitmap inherit that of the one before it.
    for name, cfg_hash, counters, bitmap, sites in sorted(run, key=lambda f: bool(f[3])):
        lines += [name, hex(cfg_hash), len(counters), *counters]
        if bitmap:
            lines += [f'${len(bitmap)}', *map(hex, bitmap)]
        if any(sites):
            lines.append(sum(map(bool, sites)))
        for kind, of_kind in enumerate(sites):
            lines += [kind, len(of_kind)] if of_kind else []
            for site in of_kind:
                lines += [len(site), *(f'{value}:{count}' for value, count in site)]
        lines.append('')
    return '\n'.join(map(str, lines)).encode()


def as_raw(r, run, is_ir, order, pointer, compressed):
    mask = (1 << 8 * struct.calcsize(pointer)) - 1
    run = list(run)
    base = r.randrange(1, 1 << 15) << 12
    addresses = {name: base + 16 * i for i, (name, *_) in enumerate(run)}
    counters_delta, bitmap_delta = -4096, 8192
    records = counts = bitmaps = values = b''
    for name, cfg_hash, counters, bitmap, sites in run:
        pointers = [counters_delta + len(counts) - len(records)] + [0] * (raw_version >= 11)
        pointers += [bitmap_delta + len(bitmaps) - len(records)] * (raw_version >= 9)
        pointers += [addresses[name], r.getrandbits(30)]
        record = struct.pack(f'{order}QQ{len(pointers)}{pointer}I{kind_count}H', name_hash(name),
                             cfg_hash, *(p & mask for p in pointers), len(counters),
                             *map(len, sites[:kind_count]))
        if raw_version >= 9:
            record += bytes(-len(record) % 4) + struct.pack(order + 'I', len(bitmap))
        records += pad(record)
        counts += struct.pack(f'{order}{len(counters)}Q', *counters)
        bitmaps += bitmap
        block = b''
        for kind, of_kind in enumerate(sites):
            if of_kind:
                block += struct.pack(order + 'II', kind, len(of_kind)) + pad(bytes(map(len, of_kind)))
                block += b''.join(struct.pack(order + 'QQ', addresses.get(value, value), count)
                                  for site in of_kind for value, count in site)
        if block:
            values += struct.pack(order + 'II', 8 + len(block), sum(map(bool, sites))) + block
    names = b''
    for part in (run[::2], run[1::2]):
        plain = '\1'.join(name for name, *_ in part).encode()
        packed = zlib.compress(plain) if compressed else b''
        names += uleb(len(plain)) + uleb(len(packed)) + (packed or plain)
    ids = pad(struct.pack(order + 'Q', 20) + hashlib.sha1(names).digest())
    header = [0xff6c70726f667281 if pointer == 'Q' else 0xff6c70726f665281,
              raw_version | is_ir << 56, len(ids), len(run), 0, len(counts) // 8, 0]
    header += [len(bitmaps), -len(bitmaps) % 8] * (raw_version >= 9) + [0, 0, 0] * (raw_version >= 11)
    header += [len(names), counters_delta & mask] + [bitmap_delta] * (raw_version >= 9) + [base]
    header += [0, 0] * (raw_version >= 10) + [kind_count - 1]
    return (struct.pack(f'{order}{len(header)}Q', *header) + ids + records + counts + pad(bitmaps) +
            pad(names) + values)


def write_case(seed):
    r = random.Random(seed)
    is_ir = r.random() < .7
    names = [r.choice(['', '_ZN4name5space', 'dir/a.c:']) + f'f{i}' for i in range(r.randint(3, 70))]
    functions = [(name, r.getrandbits(60), new_shape(r)) for name in names]
    functions += [(name, r.getrandbits(60), new_shape(r)) for name in r.sample(names, 2 * (seed % 2))]
    binaries = [new_binary(r, functions) for _ in range(3)]
    # Before 19, llvm-profdata loses the call targets of big-endian files.
    target = r.choice('<<<' if release < 18 else '<<>'), r.choice('QQI'), r.random() < .5
    os.makedirs(f'{folder}/{seed}')
    with open(f'{folder}/{seed}.list', 'w') as listing:
        for i in range(r.randint(4, 9)):
            if r.random() < .4:
                content = as_text(new_run(r, r.choice(binaries), True), is_ir)
            else:
                content = b''.join(as_raw(r, new_run(r, r.choice(binaries), False), is_ir, *target)
                                   for _ in range(r.choice([1, 1, 2])))
            with open(f'{folder}/{seed}/{i}', 'wb') as file:
                file.write(content)
            weight = r.choice([1, 1, 1, 3, 3 if clean else 1000])
            print(f'{weight},{folder}/{seed}/{i}', file=listing)


for argument in sys.argv[3:]:
    if argument.isdigit():
        write_case(int(argument))
