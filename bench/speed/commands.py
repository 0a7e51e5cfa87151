"""Tunes whole commands with `hone tune -o DIR -- COMMAND`, and times held-out work under `hone run`.

The original, a control (the original again) and the tuned command take turns on one core. The page
cache may hold newly written files in huge pages, so a copy of the bundle is also read back from disk."""
import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import Command, absolute, costs_in_turns, ratio_text, timed

HERE = Path(__file__).resolve().parent
SCRIPT = HERE.parent / "workloads" / "command.sh"
NAMES = ["clang++", "clang", "make", "postgres", "cargo"]
START_UP_ROUNDS = 500
TURN_SECONDS = 0.2


def tune(hone: str, name: str, bundle: Path) -> float:
    """The CPU time of tuning, with its four runs of the command."""
    status, cost = timed([hone, "tune", "-o", bundle, "--runs", "0", "--", SCRIPT, name, "train"],
                         stdin=subprocess.DEVNULL, stdout=sys.stderr)
    if status:
        sys.exit(f"{name} could not be tuned")
    return cost["cpu"]


def start_up_cost(hone: str, bundle: Path) -> float:
    """The wall time that `hone run` adds, in seconds: the median over alternating runs."""
    def wall(*command: str) -> float:
        start = time.perf_counter()
        os.waitpid(os.posix_spawn(command[0], command, os.environ), 0)
        return time.perf_counter() - start
    return statistics.median(wall(hone, "run", str(bundle), "--", "/bin/true") - wall("/bin/true")
                             for _ in range(START_UP_ROUNDS))


def copy_through_disk(hone: str, bundle: Path, command: Command) -> Path:
    """A copy of the bundle that is cached as after a restart and one run of the command."""
    copy = Path(shutil.copytree(bundle, f"{bundle}-from-disk"))
    subprocess.run([hone, "run", copy, "--", "true"], check=True)  # reads all of a new copy, to hash it
    for path in filter(Path.is_file, copy.rglob("*")):
        with path.open() as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    subprocess.run([hone, "run", copy, "--", *command], stdout=subprocess.DEVNULL, check=True)
    return copy


def measure(hone: str, name: str, rounds: int, work: Path) -> str:
    bundle = work / name
    tuning = tune(hone, name, bundle)
    plain: Command = [SCRIPT, name, "test"]
    copy = copy_through_disk(hone, bundle, plain)
    commands = [plain, plain]
    commands += [[hone, "run", folder, "--", *plain] for folder in (bundle, copy)]
    original, control, tuned, from_disk = ([run["cpu"] for run in runs]
                                           for runs in costs_in_turns(commands, rounds, TURN_SECONDS))
    files = json.loads((bundle / "manifest.json").read_text())["files"]
    cells = [name, ", ".join(Path(file["path"]).name for file in files), f"{tuning:.0f} s",
             f"{statistics.median(original):.2f} s", ratio_text(tuned, original), ratio_text(from_disk, original),
             ratio_text(control, original), f"{1000 * start_up_cost(hone, bundle):.1f} ms"]
    shutil.rmtree(bundle)
    shutil.rmtree(copy)
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/commands.sh", description=__doc__)
    parser.add_argument("hone", type=absolute)
    parser.add_argument("--command", action="append", choices=NAMES, help="only this; may repeat")
    parser.add_argument("--rounds", type=int, default=10, help="of timed runs (default 10)")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    print("| Command | Tuned files | Tuning | Original | Under `hone run` | Read from disk | Control "
          "| `hone run` adds |")
    print("|---|---|---|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as work:
        for name in options.command or NAMES:
            print(measure(options.hone, name, options.rounds, Path(work)), flush=True)


main()
