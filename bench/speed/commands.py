"""Tunes whole commands with `hone tune -o DIR -- COMMAND`, and times held-out work under `hone run`.

The original, a control (the original again) and the tuned command take turns on one core."""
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

from timing import Command, absolute, paired_ratio, take_turns, timed

HERE = Path(__file__).resolve().parent
SCRIPT = HERE.parent / "workloads" / "command.sh"
NAMES = ["clang++", "make", "postgres", "cargo"]
START_UP_ROUNDS = 500


def tune(hone: str, name: str, bundle: Path) -> float:
    """The CPU time of tuning, with its four runs of the command."""
    status, cost = timed([hone, "tune", "-o", bundle, "--runs", "0", "--", SCRIPT, name, "train"],
                         stdin=subprocess.DEVNULL, stdout=sys.stderr)
    if status:
        sys.exit(f"{name} could not be tuned")
    return cost["cpu"]


def time_round(commands: list[Command], work: Path) -> list[float]:
    """Each command's CPU time. They must all print the same."""
    records = [work / f"cost-{i}.json" for i in range(len(commands))]
    outcomes = take_turns([[sys.executable, "-I", HERE / "timing.py", record, *command]
                           for command, record in zip(commands, records)])
    if outcomes[0][0] != 0 or len(set(outcomes)) != 1:
        sys.exit(f"the commands failed or disagree: {outcomes}")
    return [float(json.loads(record.read_text())["cpu"]) for record in records]


def start_up_cost(hone: str, bundle: Path) -> float:
    """The wall time that `hone run` adds, in seconds: the median over alternating runs."""
    def wall(*command: str) -> float:
        start = time.perf_counter()
        os.waitpid(os.posix_spawn(command[0], command, os.environ), 0)
        return time.perf_counter() - start
    return statistics.median(wall(hone, "run", str(bundle), "--", "/bin/true") - wall("/bin/true")
                             for _ in range(START_UP_ROUNDS))


def ratio_text(times: list[float], original: list[float]) -> str:
    return "{ratio:.3f} ({low:.3f} to {high:.3f})".format(**paired_ratio(times, original))


def measure(hone: str, name: str, rounds: int, work: Path) -> str:
    bundle = work / name
    tuning = tune(hone, name, bundle)
    plain: Command = [SCRIPT, name, "test"]
    commands: list[Command] = [plain, plain, [hone, "run", bundle, "--", *plain]]
    times: list[list[float]] = [[] for _ in commands]
    for number in range(rounds):
        order = [(number + i) % len(commands) for i in range(len(commands))]
        for which, seconds in zip(order, time_round([commands[i] for i in order], work)):
            times[which].append(seconds)
    original, control, tuned = times
    files = json.loads((bundle / "manifest.json").read_text())["files"]
    cells = [name, ", ".join(Path(file["path"]).name for file in files), f"{tuning:.0f} s",
             f"{statistics.median(original):.2f} s", ratio_text(tuned, original),
             ratio_text(control, original), f"{1000 * start_up_cost(hone, bundle):.1f} ms"]
    shutil.rmtree(bundle)
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/commands.sh", description=__doc__)
    parser.add_argument("hone", type=absolute)
    parser.add_argument("--command", action="append", choices=NAMES, help="only this; may repeat")
    parser.add_argument("--rounds", type=int, default=10, help="of timed runs (default 10)")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    print("| Command | Tuned files | Tuning | Original | Under `hone run` | Control | `hone run` adds |")
    print("|---|---|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as work:
        for name in options.command or NAMES:
            print(measure(options.hone, name, options.rounds, Path(work)), flush=True)


main()
