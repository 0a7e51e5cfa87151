"""Prints the share of perf's samples in some files that fell in their copies, the number of those
samples, and the files' growth.

A sample on a jump that hone wrote over the original, or on the endbr64 before it, counts for the copy
that it leads to. The most sampled places in the original code go to FOLDER/in-original.

share_in_copies.py FOLDER FILE...    FOLDER holds perf.data and each NAME.optimized"""
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "speed"))
from places import Code, is_patch, sampled_offsets  # noqa: E402


def main(folder: str, *files: str) -> None:
    before = {file: Code(file) for file in files}
    after = {file: Code(Path(folder, Path(file).name + ".optimized")) for file in files}
    samples = Counter(place for place in sampled_offsets(f"{folder}/perf.data", files) if place[0] in files)
    outside: Counter[str] = Counter()
    for (file, offset), count in samples.items():
        section, address = after[file].locate(offset)
        if section != ".hone.text" and not is_patch(before[file], after[file], address):
            outside[f"{file} {section} {address:#x}"] += count
    Path(folder, "in-original").write_text("".join(f"{n} {place}\n" for place, n in outside.most_common()))
    growth = sum(len(code.data) for code in after.values()) / sum(len(code.data) for code in before.values())
    print(f"{1 - outside.total() / samples.total():.1%} | {samples.total():,} | {growth - 1:+.0%}")


main(*sys.argv[1:])
