#!/usr/bin/env python3
"""merge.py HONE FDATA... [--count N]: `hone merge-fdata` beside BOLT's merge-fdata.

The inputs are the files given, each in turn, until there are N. exchange.sh leaves such files."""
import argparse
import itertools
import os
import pathlib
import sys
import tempfile

sys.dont_write_bytecode = True
sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent / "speed"))
from timing import absolute, median_costs  # noqa: E402

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("hone", type=absolute)
parser.add_argument("profiles", nargs="+", type=absolute)
parser.add_argument("--count", type=int, default=200)
parser.add_argument("--rounds", type=int, default=3)
arguments = parser.parse_args()
inputs = list(itertools.islice(itertools.cycle(arguments.profiles), arguments.count))
with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    ours, theirs = median_costs(arguments.rounds, [
        [arguments.hone, "merge-fdata", *inputs, "-o", "ours"],
        ["merge-fdata-22", *inputs, "-o", "theirs"]])
    with open("ours", "rb") as a, open("theirs", "rb") as b:
        if sorted(a) != sorted(b):
            sys.exit("the sums differ")
print(f"{len(inputs)} files: the same sums in {ours['wall'] / theirs['wall']:.2f} of the time "
      f"({ours['cpu'] / theirs['cpu']:.2f} by CPU time)")
for name, cost in ("hone", ours), ("merge-fdata", theirs):
    print(f"  {name:12}{cost['wall']:7.2f} s {cost['cpu']:7.2f} s of CPU {cost['memory']:5.0f} MiB")
