"""Where perf's samples fell in an output of hone. It asks perf and readelf, and takes nothing on
hone's word."""
import re
import subprocess
from collections.abc import Iterator, Sequence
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


def is_patch(before: Code, after: Code, address: int) -> bool:
    """Whether a jump that hone wrote over the original is there, or behind the endbr64 there."""
    if after.bytes_at(address)[:4] == ENDBR64:
        address += len(ENDBR64)
    now = after.bytes_at(address)
    return bool(now) and now[0] in JUMPS and now != before.bytes_at(address)


def sampled_offsets(recording: str | Path, files: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Each sample's file, and its offset if that is one of `files`, or else 0."""
    mappings: dict[str, list[list[int]]] = {file: [] for file in files}
    script: list[str | Path] = ["perf", "script", "-i", recording, "-F", "ip,dso", "--show-mmap-events"]
    for line in subprocess.check_output(script, text=True, stderr=subprocess.DEVNULL).splitlines():
        if (mapping := MAPPING.search(line)) and mapping[4] in mappings:
            mappings[mapping[4]].append([int(number, 16) for number in mapping.groups()[:3]])
        elif (sample := SAMPLE.fullmatch(line)) and sample[2] in mappings:
            address = int(sample[1], 16)
            yield sample[2], next(address - start + offset
                                  for start, size, offset in reversed(mappings[sample[2]])
                                  if start <= address < start + size)
        elif sample:
            yield sample[2], 0
