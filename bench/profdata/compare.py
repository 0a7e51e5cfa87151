"""compare.py HONE [--rounds N] [--profiles FOLDER]: `hone merge` beside llvm-profdata 22."""
import argparse
import filecmp
import os
import pathlib
import subprocess
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "speed"))
from timing import absolute, median_costs  # noqa: E402

SMALL_PROGRAM = HERE.parent.parent / "tests/e2e/profdata/programs/app.cpp"


def compare(title: str, hone: str, inputs: list[str], rounds: int) -> None:
    ours, theirs = median_costs(rounds, [
        [hone, "merge", "-j", "2", "--clang", "22", *inputs, "-o", "ours"],
        ["llvm-profdata-22", "merge", "-j", "2", *inputs, "-o", "theirs"]])
    if not filecmp.cmp("ours", "theirs", shallow=False):
        sys.exit(f"{title}: the outputs differ")
    print(f"{title}: {theirs['wall'] / ours['wall']:.1f} times as fast "
          f"({theirs['cpu'] / ours['cpu']:.1f} by CPU time), with the same bytes")
    for name, cost in ("hone", ours), ("llvm-profdata", theirs):
        print(f"  {name:14}{cost['wall']:8.4f} s {cost['cpu']:8.4f} s of CPU {cost['memory']:5.0f} MiB")


def compare_small(hone: str) -> None:
    subprocess.run(["clang++-22", "-fprofile-instr-generate", "-fcoverage-mapping", SMALL_PROGRAM,
                    "-o", "app"], check=True)
    for count in 1, 100:
        for i in range(count):
            subprocess.run("./app", env={"LLVM_PROFILE_FILE": f"small{count}/{i}"}, check=True,
                           stdout=subprocess.DEVNULL)
        compare(f"{count} small", hone, [f"small{count}"], 31)


def measure_growth(hone: str, folder: str, rounds: int) -> None:
    few, many = median_costs(rounds, [[hone, "merge", "-j", "2", *[folder] * repeats, "-o", "ours"]
                                      for repeats in (1, 10)])
    print(f"ten times the files: {many['wall'] / few['wall']:.1f} times as long "
          f"({many['cpu'] / few['cpu']:.1f} by CPU time), {many['memory'] / few['memory']:.2f} times the memory")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("hone", type=absolute)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--profiles", type=absolute, help="the output of raw_profiles.py")
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    compare_small(arguments.hone)
    if not arguments.profiles:
        subprocess.run([sys.executable, HERE / "raw_profiles.py", "large"], check=True)
    large = arguments.profiles or "large"
    compare("100 of clang's size", arguments.hone, [large], arguments.rounds)
    measure_growth(arguments.hone, large, arguments.rounds)
