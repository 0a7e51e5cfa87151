"""Measures large programs, and programs without unwind tables.

  chromium  tunes Chromium on some pages, and times others
  bare      compares the gains of SQLite and clang with unwind tables and without
  cost      gives hone's own time and memory on clang, Chromium and a generated program"""
import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from tables import print_head, print_row
from timing import Command, Cost, absolute, ratio_text, take_turns, timed
from workload import SCRIPTS, Workload, say

CHROMIUM = Path("/usr/lib/chromium/chromium")
BROWSER = SCRIPTS / "browser.sh"
PARTS = ["chromium", "bare", "cost"]
MIB = 1 << 20


def rotated_rounds(rounds: int, binaries: list[Path],
                   run: Callable[[list[Path]], list[float]]) -> list[list[float]]:
    """Each binary's times. Another one starts in each round."""
    times: dict[Path, list[float]] = {binary: [] for binary in binaries}
    for number in range(rounds):
        order = binaries[number % len(binaries):] + binaries[:number % len(binaries)]
        for binary, seconds in zip(order, run(order)):
            times[binary].append(seconds)
    return list(times.values())


def beside_resources(folder: Path) -> Path:
    """A place for a version of Chromium, which looks for its resources beside itself."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for resource in set(CHROMIUM.parent.iterdir()) - {CHROMIUM}:
        (folder / resource.name).symlink_to(resource)
    return folder / CHROMIUM.name


def load_pages(browsers: list[Path]) -> list[float]:
    """perf counts the time, as Chromium does not wait for its sandboxed processes."""
    records = [browser.with_name("task-clock") for browser in browsers]
    outcomes = take_turns([["perf", "stat", "-x,", "-e", "task-clock", "-o", record, BROWSER, "test", browser]
                           for browser, record in zip(browsers, records)])
    if outcomes[0][0] != 0 or len(set(outcomes)) != 1:
        sys.exit(f"the browsers failed, or rendered differently: {outcomes}")
    return [float(record.read_text().splitlines()[-1].split(",")[0]) / 1000 for record in records]


def measure_chromium(hone: str, work: Path, rounds: int) -> None:
    tuned = work / "chromium.tuned"
    report = json.loads(subprocess.check_output(
        [hone, "tune", CHROMIUM, "-o", tuned, "--runs", "0", "--json", "--", BROWSER, "train"],
        stdin=subprocess.DEVNULL))
    browsers = [Path(shutil.copy(source, beside_resources(work / "chromium" / name)))
                for name, source in [("original", CHROMIUM), ("control", CHROMIUM), ("tuned", tuned)]]
    original, control, faster = rotated_rounds(rounds, browsers, load_pages)
    print_head("Program", "Code that hone sees", "Original", "Tuned", "Control")
    print_row("Chromium", f"{report['optimization']['visible_percent']:.1f}%",
              f"{statistics.median(original):.2f} s", ratio_text(faster, original), ratio_text(control, original))


def optimize_once(hone: str, workload: Workload, binary: Path) -> Path:
    pool, counting = workload.empty_folder("raw"), workload.folder / "counting"
    workload.tool([hone, "instrument", binary, "-o", counting, "--profile", f"{pool}/%m"])
    workload.run(counting, "train")
    workload.tool([hone, "optimize", binary, "-p", pool, "-o", workload.folder / "optimized"])
    return workload.copy(workload.folder / "optimized", f"{binary.name}.optimized")


def measure_bare(hone: str, workload: Workload, rounds: int) -> None:
    stripped, bare = workload.stripped(), workload.folder / "bare"
    subprocess.run(["objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", stripped, bare], check=True)
    binaries = [workload.copy(stripped, "untuned"), optimize_once(hone, workload, stripped),
                optimize_once(hone, workload, bare)]
    original, with_tables, without = rotated_rounds(
        rounds, binaries, lambda order: [cost["cpu"] for cost in workload.run_in_turns(order, "test")])

    def gain(times: list[float]) -> float:
        return 1 - statistics.median(time / base for time, base in zip(times, original))
    print_row(workload.name, ratio_text(with_tables, original), ratio_text(without, original),
              f"{gain(without) / gain(with_tables):.2f}")


def section_sizes(binary: Path) -> tuple[int, int]:
    """Of the code, and of all that the file loads."""
    rows = [line.split() for line in subprocess.check_output(["readelf", "-lW", binary], text=True).splitlines()]
    loads = [row for row in rows if row[:1] == ["LOAD"]]
    return sum(int(row[4], 16) for row in loads if "E" in row[6:]), sum(int(row[4], 16) for row in loads)


def run_hone(command: Command, output: Path) -> tuple[Cost, dict[str, float]]:
    say(" ".join(map(str, command[1:3])))
    with tempfile.TemporaryFile() as report:
        status, cost = timed([*command, "-o", output, "--json"], stdout=report)
        if status:
            sys.exit("hone failed")
        report.seek(0)
        return cost, json.load(report)


def measure_cost(hone: str, name: str, binary: Path, work: Path, run: Callable[[Path, str], object]) -> None:
    """`run` takes a version of the binary and an input's name, and returns what must not change."""
    output, pool = beside_resources(work / "cost"), work / "cost" / "raw"
    pool.mkdir()
    pool.chmod(0o777)
    code, loaded = section_sizes(binary)
    instrumenting, report = run_hone([hone, "instrument", binary, "--profile", f"{pool}/%m"], output)
    run(output, "train")
    optimizing, _ = run_hone([hone, "optimize", binary, "-p", pool], output)
    if run(output, "test") != run(binary, "test"):
        sys.exit(f"{name} does something else when it is optimized")
    print_row(name, f"{code / 1e6:,.0f} MB", f"{report['instrumented_percent']:.0f}%", *(
        text for cost in (instrumenting, optimizing)
        for text in (f"{cost['cpu']:.1f} s", f"{1e9 * cost['cpu'] / code:.0f} ns",
                     f"{(cost['memory'] * MIB - loaded) / code:.1f}")))
    shutil.rmtree(work / "cost")


def run_generated(binary: Path, input_name: str) -> list[bytes]:
    script = (SCRIPTS / "inputs" / f"sqlite_{input_name}.sql").read_bytes()
    return [subprocess.check_output([binary, str(copy)], input=script) for copy in (0, 7)]


def measure_costs(hone: str, work: Path, generated_size: int) -> None:
    print_head("Program", "Code", "Counted", "Instrument", "Per byte", "Memory", "Optimize", "Per byte",
               "Memory")
    clang = Workload("clang", work)
    measure_cost(hone, "clang", clang.stripped(), work,
                 lambda binary, name: subprocess.check_output([SCRIPTS / "run.sh", "clang", binary, name]))
    measure_cost(hone, "Chromium", CHROMIUM, work,
                 lambda binary, name: subprocess.check_output([BROWSER, name, binary]))
    if generated_size:
        subprocess.run([SCRIPTS / "generate.sh", str(generated_size), work / "generated"], check=True)
        measure_cost(hone, "generated", work / "generated", work, run_generated)
        (work / "generated").unlink()


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/large.sh", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("hone", type=absolute)
    parser.add_argument("--part", action="append", choices=PARTS, help="only this; may repeat")
    parser.add_argument("--rounds", type=int, default=9, help="of timed runs (default 9)")
    parser.add_argument("--generated", type=int, default=1000, metavar="MB",
                        help="the code of the generated program (default 1000); 0 leaves it out")
    parser.add_argument("--work", type=absolute, default=f"{tempfile.gettempdir()}/hone-large-{os.getuid()}",
                        help="a folder on a disk, which all users can read")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    work, parts = Path(options.work), options.part or PARTS
    work.mkdir(parents=True, exist_ok=True)
    if work.stat().st_uid != os.getuid():
        parser.error(f"{work} belongs to another user; choose another with --work")
    if "chromium" in parts:
        measure_chromium(options.hone, work, options.rounds)
    if "bare" in parts:
        print_head("Program", "With unwind tables", "Without", "Share of the gain")
        for name in ["sqlite", "clang"]:
            measure_bare(options.hone, Workload(name, work), options.rounds)
    if "cost" in parts:
        measure_costs(options.hone, work, options.generated * 1000000)


main()
