"""Measures `hone tune --allocator` beside preloaded allocators, and what MemProf's hints gain.

All versions of a command take turns on one core, on work that training never saw."""
import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tables import print_head, print_row
from timing import Command, Cost, absolute, costs_in_turns, ratio_text

SOURCES = Path(__file__).resolve().parent.parent / "allocator"
ALLOCATING = ["perl", "gawk", "jq", "g++"]
NAMES = [*ALLOCATING, "python", "sqlite"]
PEERS = {"mimalloc": "libmimalloc.so.2", "jemalloc": "libjemalloc.so.2", "TCMalloc": "libtcmalloc_minimal.so.4"}
VERSIONS = ["Control", "`tune`", "`tune --allocator`", *PEERS]
TURN_SECONDS = 0.2

Ratios = list[float]  # for each of VERSIONS


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=True).stdout


def column(runs: list[Cost], key: str) -> list[float]:
    return [run[key] for run in runs]


def peak_text(runs: list[Cost]) -> str:
    return f"{statistics.median(column(runs, 'memory')):.0f} MiB"


def measure_command(hone: str, name: str, rounds: int, work: Path) -> Ratios:
    train: Command = ["--runs", "0", "--json", "--", SOURCES / "command.sh", name, "train"]
    test: Command = [SOURCES / "command.sh", name, "test"]
    output_of(hone, "tune", "-o", work / "code", *train)
    choice = json.loads(output_of(hone, "tune", "-o", work / "both", "--allocator", *train))["allocator"]
    commands = [test, test]
    commands += [[hone, "run", work / bundle, "--", *test] for bundle in ("code", "both")]
    commands += [["env", f"LD_PRELOAD={library}", *test] for library in PEERS.values()]
    original, *others = costs_in_turns(commands, rounds, TURN_SECONDS)
    seconds = column(original, "cpu")
    print_row(name, f"{statistics.median(seconds):.2f} s, {peak_text(original)}", choice["chosen"],
              *(f"{ratio_text(column(runs, 'cpu'), seconds)}, {peak_text(runs)}" for runs in others))
    return [statistics.median(a / b for a, b in zip(column(runs, "cpu"), seconds)) for runs in others]


def measure_commands(hone: str, names: list[str], rounds: int) -> None:
    for library in PEERS.values():
        if library not in output_of("env", f"LD_PRELOAD={library}", "cat", "/proc/self/maps"):
            sys.exit(f"{library} cannot be preloaded")
    print_head("Command", "Original", "Chosen", *VERSIONS)
    ratios: dict[str, Ratios] = {}
    for name in names:
        with tempfile.TemporaryDirectory() as work:
            ratios[name] = measure_command(hone, name, rounds, Path(work))
    if set(ALLOCATING) <= set(ratios):
        print_row("Geometric mean of " + ", ".join(ALLOCATING), "", "",
                  *(f"{statistics.geometric_mean(each):.3f}" for each in zip(*map(ratios.__getitem__, ALLOCATING))))


def build_with_and_without_hints(hone: str, work: Path) -> None:
    """Follows docs/heap.md."""
    def build(name: str, library: str, *flags: str) -> None:
        output_of("clang++-22", "-O2", "-gmlt", "-fdebug-info-for-profiling", "-fno-optimize-sibling-calls", *flags,
                  SOURCES / "programs" / "accounts.cpp", "-o", work / name, *output_of(hone, "flags", library).split())
    build("counting", "heap", "-fmemory-profile")
    output_of(hone, "heap", "-o", work / "raw", "--", work / "counting", "10000", "50", "50", "5")
    output_of(hone, "merge", work / "raw", "-o", work / "profile")
    build("plain", "alloc")
    build("hinted", "alloc", f"-fmemory-profile-use={work / 'profile'}", "-mllvm", "-optimize-hot-cold-new",
          "-mllvm", "-memprof-ave-lifetime-cold-threshold=4")


def touched_text(command: Command) -> str:
    kib = subprocess.run(command, capture_output=True, check=True).stderr
    return f"{int(kib) / 1024:.0f} MiB"


def measure_hints(hone: str, rounds: int, work: Path) -> None:
    build_with_and_without_hints(hone, work)
    print_head("Visits", "Heap", "Without hints", "With hints", "Control", "Touched without", "Touched with",
               "Peak without", "Peak with")
    orders = {"in order": ["60", "0"], "at random": ["0", "30"]}
    for order, (pages, uses_huge) in itertools.product(orders, {"huge pages": 1, "small pages": 0}.items()):
        plain, hinted = (["env", f"HONE_ALLOC_HUGE_PAGES={uses_huge}", str(work / name), "1000000", *orders[order]]
                         for name in ("plain", "hinted"))
        without, control, with_hints = costs_in_turns([plain, plain, hinted], rounds, TURN_SECONDS)
        seconds = column(without, "cpu")
        print_row(order, pages, f"{statistics.median(seconds):.2f} s",
                  ratio_text(column(with_hints, "cpu"), seconds), ratio_text(column(control, "cpu"), seconds),
                  touched_text(plain), touched_text(hinted), peak_text(without), peak_text(with_hints))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/allocator.sh", description=__doc__)
    parser.add_argument("hone", type=absolute)
    parser.add_argument("--only", action="append", choices=[*NAMES, "hints"], help="only this; may repeat")
    parser.add_argument("--rounds", type=int, default=7, help="of timed runs (default 7)")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    chosen = options.only or [*NAMES, "hints"]
    if names := [name for name in chosen if name in NAMES]:
        measure_commands(options.hone, names, options.rounds)
    if "hints" in chosen:
        with tempfile.TemporaryDirectory() as work:
            measure_hints(options.hone, options.rounds, Path(work))


main()
