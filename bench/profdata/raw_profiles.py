#!/usr/bin/env python3
"""raw_profiles.py FOLDER [FILES]

Writes raw profiles (version 10, IR level) of one program of clang's size, the same ones each time.
8% of the functions run in every file and a further 4% vary; 5% have indirect calls."""
import array
import hashlib
import os
import random
import struct
import sys
import zlib
from collections.abc import Iterator

FUNCTIONS = 150_000
COUNTERS = 1_000_000
FUNCTIONS_PER_OBJECT = 75
SYLLABLES = """Decl Type Expr Stmt Value Inst Block Loop Map Set Vector Small Dense Ptr Ref Base Impl
Info Pass Manager Analysis Builder Visitor Context Sema Lexer Token Machine Reg Target Lowering Node
Graph Iterator Traits Storage Alloc Cast Template Arg Scope Attr""".split()


def uleb(n: int) -> bytes:
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + uleb(n >> 7)


def address(function: int) -> int:
    return 0x400000 + 16 * function


def mangled_names(r: random.Random) -> Iterator[bytes]:
    words = ["".join(r.choices(SYLLABLES, k=r.randint(2, 4))) for _ in range(6000)]
    words = [f"{len(word)}{word}" for word in words]
    for i in range(FUNCTIONS):
        if i % FUNCTIONS_PER_OBJECT == 0:
            types, namespace = r.sample(words, 25), r.choice(["4llvm", "5clang", "St3__1"])
        owner, function = r.choice(types), f"fn{i:x}"
        arguments = "".join(f"NS_{r.choice(types)}E" for _ in range(min(14, int(r.expovariate(.45)))))
        yield f"_ZN{namespace}{owner}I{arguments}E{len(function)}{function}ERK{r.choice(types)}".encode()


def names_section(names: list[bytes]) -> bytes:
    chunks = []
    for i in range(0, FUNCTIONS, FUNCTIONS_PER_OBJECT):
        plain = b"\1".join(names[i:i + FUNCTIONS_PER_OBJECT])
        packed = zlib.compress(plain, 9)
        chunks.append(uleb(len(plain)) + uleb(len(packed)) + packed)
    return b"".join(chunks)


def counters_of_each_function(r: random.Random) -> list[int]:
    weights = [min(r.paretovariate(1.3), 400) - 1 for _ in range(FUNCTIONS)]
    scale = (COUNTERS - FUNCTIONS) / sum(weights)
    sizes = [1 + int(weight * scale) for weight in weights]
    for _ in range(COUNTERS - sum(sizes)):
        sizes[r.randrange(FUNCTIONS)] += 1
    return sizes


class Program:
    def __init__(self) -> None:
        r = random.Random(1)
        names = list(mangled_names(r))
        self.sizes = counters_of_each_function(r)
        sites = [r.randint(1, 3) if r.random() < .05 else 0 for _ in range(FUNCTIONS)]
        self.starts, records, start, delta = [], [], 0, -8 * COUNTERS
        for i, size in enumerate(self.sizes):
            self.starts.append(start)
            records.append(hashlib.md5(names[i]).digest()[:8] + struct.pack(
                "<QqqQQIHHHxxI", r.getrandbits(60), delta + 8 * start - 64 * i, 0, address(i), 0,
                size, sites[i], 0, 0, 0))
            start += size
        packed = names_section(names)
        build_id = struct.pack("<Q", 20) + hashlib.sha1(b"gen").digest() + bytes(4)
        header = struct.pack("<10Qqq4Q", 0xff6c70726f667281, 10 | 1 << 56, len(build_id), FUNCTIONS,
                             0, COUNTERS, 0, 0, 0, len(packed), delta, 0, 0x200000, 0, 0, 2)
        self.before_counters = header + build_id + b"".join(records)
        self.after_counters = packed + bytes(-len(packed) % 8)
        self.always_run = r.sample(range(FUNCTIONS), FUNCTIONS * 8 // 100)
        self.callees = {i: [r.sample(self.always_run, 6) for _ in range(count)]
                        for i, count in enumerate(sites) if count}

    def counters(self, r: random.Random, ran: set[int]) -> bytes:
        counters = array.array("Q", bytes(8 * COUNTERS))
        for i in ran:
            start = self.starts[i]
            counters[start] = entries = 1 + int(2 ** (r.random() * 16))
            for j in range(start + 1, start + self.sizes[i]):
                share = r.random()
                if share < .6:
                    counters[j] = 1 + int(entries * share)
        return counters.tobytes()

    def value_blocks(self, r: random.Random, ran: set[int]) -> Iterator[bytes]:
        for i, sites in self.callees.items():
            seen = [r.randint(1, 3) if i in ran else 0 for _ in sites]
            body = struct.pack("<II", 0, len(sites)) + bytes(seen).ljust(8, b"\0")
            body += b"".join(struct.pack("<QQ", address(callee), r.randint(1, 999))
                             for site, count in zip(sites, seen) for callee in r.sample(site, count))
            yield struct.pack("<II", 8 + len(body), 1) + body

    def run(self, seed: int) -> bytes:
        r = random.Random(seed)
        ran = set(self.always_run) | set(r.sample(range(FUNCTIONS), FUNCTIONS * 4 // 100))
        return (self.before_counters + self.counters(r, ran) + self.after_counters +
                b"".join(self.value_blocks(r, ran)))


def write_profiles(folder: str, count: int) -> None:
    os.makedirs(folder, exist_ok=True)
    program = Program()
    for i in range(count):
        with open(f"{folder}/{i:03}.profraw", "wb") as file:
            file.write(program.run(100 + i))


if __name__ == "__main__":
    write_profiles(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 100)
