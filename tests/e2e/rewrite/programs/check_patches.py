"""Checks where hone changed a stripped file's code, against the symbols of its unstripped twin.

    check_patches.py OBJDUMP TWIN OUTPUT...

Each change must start at an instruction of a function, or lie in the padding between functions,
and must not touch an object. It prints the number of changes in each output.
"""
import bisect
import re
import struct
import subprocess
import sys
from typing import Iterator

Range = tuple[int, int]


def run(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def code_sections(path: str) -> dict[int, bytes]:
    with open(path, "rb") as file:
        data = file.read()
    table, = struct.unpack_from("<Q", data, 0x28)
    count, = struct.unpack_from("<H", data, 0x3c)
    headers = (struct.unpack_from("<IIQQQQ", data, table + 64 * i) for i in range(count))
    return {address: data[offset:offset + size]
            for _, _, flags, address, offset, size in headers if flags & 4}


def symbols(twin: str, kind: str) -> list[Range]:
    rows = (line.split() for line in run("readelf", "-sW", twin).splitlines())
    return sorted({(int(row[1], 16), int(row[1], 16) + int(row[2], 0))
                   for row in rows if len(row) > 7 and row[3].endswith(kind) and row[6] != "UND"})


def changed_addresses(start: int, old: bytes, new: bytes) -> Iterator[int]:
    for at in range(0, len(old), 64):
        if old[at:at + 64] != new[at:at + 64]:
            yield from (start + i for i in range(at, min(at + 64, len(old))) if old[i] != new[i])


def last_before(ranges: list[Range], address: int) -> Range:
    index = bisect.bisect(ranges, (address, 1 << 64))
    return ranges[index - 1] if index else (0, 0)


class Twin:
    def __init__(self, objdump: str, path: str) -> None:
        self.objdump, self.path = objdump, path
        self.code = code_sections(path)
        self.functions, self.objects = symbols(path, "FUNC"), symbols(path, "OBJECT")
        # Assembly may give a function a size and no type.
        self.functions = sorted(self.functions + [(a, b) for a, b in symbols(path, "NOTYPE") if a < b])
        self.copies: Range = (0, 0)
        self.is_x86 = "x86-64" in run(objdump, "-f", path)

    def instructions(self, start: int, end: int) -> dict[int, str]:
        listing = run(self.objdump, "-dz", "--no-show-raw-insn", f"--start-address={start}",
                      f"--stop-address={end}", self.path)
        return {int(match[1], 16): match[2] for match in re.finditer(r"(?m)^ *(\w+):\t(.*)", listing)}

    def jump_size(self, code: bytes, start: int, address: int) -> int:
        """Of a jump to a copy, or to another jump in the original. 0 for anything else."""
        at = address - start
        if not self.is_x86:
            return 4 if code[at + 3] >> 2 == 5 else 0
        if code[at] == 0xeb and at + 2 <= len(code):
            relay = address + 2 + struct.unpack_from("<b", code, at + 1)[0]
            return 2 if start <= relay < address and self.jump_size(code, start, relay) == 5 else 0
        if code[at] == 0xe9 and at + 5 <= len(code):
            target = address + 5 + struct.unpack_from("<i", code, at + 1)[0]
            return 5 if self.copies[0] <= target < self.copies[1] else 0
        return 0

    def check_jump(self, address: int, size: int) -> None:
        for byte in range(address, address + size):
            if byte < last_before(self.objects, byte)[1]:
                sys.exit(f"a patch covers data at {byte:#x}")
        start, end = last_before(self.functions, address)
        if last_before(self.functions, address + size - 1)[0] != start:
            sys.exit(f"the patch at {address:#x} covers the start of another function")
        if address == start:
            return
        text = self.instructions(start, address + 16).get(address)
        if text is None or text.startswith((".word", ".inst", ".byte")):
            sys.exit(f"the patch at {address:#x} is not at the start of an instruction")
        # The start files' functions have no sizes.
        if start < end <= address and not re.search(r"nop|int3|xchg +%ax,%ax", text):
            sys.exit(f"the patch at {address:#x} is neither in a function nor in padding")

    def check(self, output: str) -> int:
        patches, done = 0, 0
        emitted = code_sections(output)
        first = min(emitted.keys() - self.code.keys())
        self.copies = (first, first + len(emitted[first]))
        step = 1 if self.is_x86 else 4
        for start, old in sorted(self.code.items()):
            for changed in changed_addresses(start, old, emitted[start]):
                if changed < done:
                    continue
                # A jump may start with bytes that the original has too.
                places = range(changed - changed % step, max(done, start, changed - 4) - 1, -step)
                sizes = [(at, self.jump_size(emitted[start], start, at)) for at in places]
                jumps = [(at, size) for at, size in sizes if at + size > changed]
                if not jumps:
                    sys.exit(f"the change at {changed:#x} is no jump")
                address, size = jumps[-1]
                self.check_jump(address, size)
                patches, done = patches + 1, address + size
        return patches


def main() -> None:
    twin = Twin(sys.argv[1], sys.argv[2])
    print(*(twin.check(output) for output in sys.argv[3:]))


if __name__ == "__main__":
    main()
