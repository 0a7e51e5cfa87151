"""Prints the share of perf's samples in some files that fell in their copies, the number of those
samples, and the files' growth. It asks perf and readelf, and takes nothing on hone's word.

share_in_copies.py FOLDER FILE...    FOLDER holds perf.data and each NAME.optimized"""
import re
import subprocess
import sys
from pathlib import Path

MAPPING = re.compile(r"PERF_RECORD_MMAP2? .*\[(\w+)\((\w+)\) @ (\w+) .*\]: ..x. (.*)")
SAMPLE = re.compile(r"\s*([0-9a-f]+) \((.*)\)")


def copies_in(path):
    """The file offsets of the code that hone added."""
    headers = subprocess.check_output(["readelf", "-SW", path], text=True)
    found = re.findall(r"\.hone\.text\S*\s+PROGBITS\s+\w+ (\w+) (\w+)", headers)
    return [range(int(offset, 16), int(offset, 16) + int(size, 16)) for offset, size in found]


def main(folder, *files):
    optimized = {file: Path(folder, Path(file).name + ".optimized") for file in files}
    copies = {file: copies_in(optimized[file]) for file in files}
    mappings = {file: [] for file in files}
    inside = total = 0
    script = ["perf", "script", "-i", f"{folder}/perf.data", "-F", "ip,dso", "--show-mmap-events"]
    for line in subprocess.check_output(script, text=True, stderr=subprocess.DEVNULL).splitlines():
        if (mapping := MAPPING.search(line)) and mapping[4] in mappings:
            mappings[mapping[4]].append([int(number, 16) for number in mapping.groups()[:3]])
        elif (sample := SAMPLE.fullmatch(line)) and sample[2] in mappings:
            address = int(sample[1], 16)
            offset = next(address - start + offset
                          for start, size, offset in reversed(mappings[sample[2]])
                          if start <= address < start + size)
            inside += any(offset in section for section in copies[sample[2]])
            total += 1
    growth = sum(optimized[file].stat().st_size for file in files) / sum(
        Path(file).stat().st_size for file in files)
    print(f"{inside / total:.1%} | {total:,} | {growth - 1:+.0%}")


main(*sys.argv[1:])
