"""Prints the share of perf's samples in some files that fell in their copies, the number of those
samples, and the files' growth. It asks perf and readelf, and takes nothing on hone's word.

A sample on a jump that hone wrote over the original, or on the endbr64 before it, counts for the copy
that it leads to. The most sampled places in the original code go to FOLDER/in-original.

share_in_copies.py FOLDER FILE...    FOLDER holds perf.data and each NAME.optimized"""
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

MAPPING = re.compile(r"PERF_RECORD_MMAP2? .*\[(\w+)\((\w+)\) @ (\w+) .*\]: ..x. (.*)")
SAMPLE = re.compile(r"\s*([0-9a-f]+) \((.*)\)")
CODE_SECTION = re.compile(r"(\S+)\s+PROGBITS\s+(\w+) (\w+) (\w+) \w+\s+AX")
JUMPS = (0xE9, 0xEB)
ENDBR64 = b"\xf3\x0f\x1e\xfa"


class Code:
    """The executable sections of a file."""

    def __init__(self, path: str | Path) -> None:
        self.data = memoryview(Path(path).read_bytes())
        headers = subprocess.check_output(["readelf", "-SW", path], text=True)
        self.sections = [(name, int(address, 16), int(start, 16), int(size, 16))
                         for name, address, start, size in CODE_SECTION.findall(headers)]

    def locate(self, offset: int) -> tuple[str, int]:
        return next(((name, address + offset - start) for name, address, start, size in self.sections
                     if start <= offset < start + size), ("", 0))

    def bytes_at(self, wanted: int) -> bytes:
        return next((bytes(self.data[start + wanted - address:][:5]) for _, address, start, size in self.sections
                     if address <= wanted < address + size), b"")


def sampled_offsets(recording: str, files: tuple[str, ...]) -> Iterator[tuple[str, int]]:
    mappings: dict[str, list[list[int]]] = {file: [] for file in files}
    script = ["perf", "script", "-i", recording, "-F", "ip,dso", "--show-mmap-events"]
    for line in subprocess.check_output(script, text=True, stderr=subprocess.DEVNULL).splitlines():
        if (mapping := MAPPING.search(line)) and mapping[4] in mappings:
            mappings[mapping[4]].append([int(number, 16) for number in mapping.groups()[:3]])
        elif (sample := SAMPLE.fullmatch(line)) and sample[2] in mappings:
            address = int(sample[1], 16)
            yield sample[2], next(address - start + offset
                                  for start, size, offset in reversed(mappings[sample[2]])
                                  if start <= address < start + size)


def main(folder: str, *files: str) -> None:
    before = {file: Code(file) for file in files}
    after = {file: Code(Path(folder, Path(file).name + ".optimized")) for file in files}
    samples = Counter(sampled_offsets(f"{folder}/perf.data", files))
    outside: Counter[str] = Counter()
    for (file, offset), count in samples.items():
        section, address = after[file].locate(offset)
        if after[file].bytes_at(address)[:4] == ENDBR64:
            address += len(ENDBR64)
        now = after[file].bytes_at(address)
        is_patch = now and now[0] in JUMPS and now != before[file].bytes_at(address)
        if section != ".hone.text" and not is_patch:
            outside[f"{file} {section} {address:#x}"] += count
    Path(folder, "in-original").write_text("".join(f"{n} {place}\n" for place, n in outside.most_common()))
    growth = sum(len(code.data) for code in after.values()) / sum(len(code.data) for code in before.values())
    print(f"{1 - outside.total() / samples.total():.1%} | {samples.total():,} | {growth - 1:+.0%}")


main(*sys.argv[1:])
