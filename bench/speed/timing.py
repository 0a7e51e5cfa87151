"""Times commands, and estimates ratios from paired runs.

As a program, `timing.py FILE COMMAND...` runs the command and writes its cost to FILE. That lets a
workload time its program alone, without the scripts and clients around it."""
import json
import math
import os
import random
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]
Cost = dict[str, float]  # wall, cpu and memory


def absolute(path: str) -> str:
    """For argparse: the benchmarks change their working folder."""
    return os.path.abspath(path)


def timed(command: Command, **options: Any) -> tuple[int, Cost]:
    """The command's exit status, and its wall time, CPU time and peak memory in MiB."""
    start = time.monotonic()
    child = subprocess.Popen(command, **options)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    return child.returncode, {
        "wall": time.monotonic() - start,
        "cpu": usage.ru_utime + usage.ru_stime,
        "memory": usage.ru_maxrss / 1024,
    }


def take_turns(commands: Sequence[Command], seconds: float = 0.2) -> list[tuple[int, bytes]]:
    """Each command's exit status and short output. One runs for a turn while the rest are stopped.

    A shared core's speed drifts from one second to the next, and so drifts alike for them all.
    Shorter turns would favour a better layout, because each starts with cold caches."""
    children: dict[int, subprocess.Popen[bytes]] = {}
    on_one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    try:
        while len(children) < len(commands) or any(c.returncode is None for c in children.values()):
            for i, command in enumerate(commands):
                if i not in children:
                    children[i] = subprocess.Popen([*on_one_core, *command], stdin=subprocess.DEVNULL,
                                                   stdout=subprocess.PIPE, start_new_session=True)
                if children[i].returncode is None:
                    give_turn(children[i], seconds)
    finally:
        for child in children.values():
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGTERM)
                os.killpg(child.pid, signal.SIGCONT)
    return [(child.returncode, child.communicate()[0]) for child in children.values()]


def give_turn(child: subprocess.Popen[bytes], seconds: float) -> None:
    ending = os.pidfd_open(child.pid)
    os.killpg(child.pid, signal.SIGCONT)
    if select.select([ending], [], [], seconds)[0]:
        child.wait()
    else:
        os.killpg(child.pid, signal.SIGSTOP)
    os.close(ending)


def costs_in_turns(commands: Sequence[Command], rounds: int, seconds: float) -> list[list[Cost]]:
    """Each command's cost in each round of turns. They must all succeed and print the same."""
    costs: list[list[Cost]] = [[] for _ in commands]
    with tempfile.TemporaryDirectory() as folder:
        for number in range(rounds):
            order = [(number + i) % len(commands) for i in range(len(commands))]
            outcomes = take_turns([[sys.executable, "-I", __file__, f"{folder}/{i}", *commands[i]] for i in order],
                                  seconds)
            if outcomes[0][0] != 0 or len(set(outcomes)) != 1:
                sys.exit(f"the commands failed or disagree: {outcomes}")
            for i in order:
                costs[i].append(json.loads(Path(folder, str(i)).read_text()))
    return costs


def median_costs(rounds: int, commands: Sequence[Command]) -> list[Cost]:
    """Runs the commands in turn, and gives each one's median cost. They must succeed."""
    costs: list[list[Cost]] = [[] for _ in commands]
    for _ in range(rounds):
        for command, runs in zip(commands, costs):
            status, cost = timed(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            if status:
                sys.exit(f"{command[0]} exited with status {status}")
            runs.append(cost)
    return [{key: statistics.median(run[key] for run in runs) for key in runs[0]} for runs in costs]


def paired_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> dict[str, float]:
    """The median of the ratios, with a 95% interval from resampling them."""
    ratios = [a / b for a, b in zip(numerators, denominators)]
    resample = random.Random(1).choices
    medians = sorted(statistics.median(resample(ratios, k=len(ratios))) for _ in range(2000))
    enough = len(ratios) >= 5
    return {
        "ratio": statistics.median(ratios),
        "low": medians[50] if enough else math.nan,
        "high": medians[-51] if enough else math.nan,
    }


def ratio_text(numerators: Sequence[float], denominators: Sequence[float]) -> str:
    return "{ratio:.3f} ({low:.3f} to {high:.3f})".format(**paired_ratio(numerators, denominators))


if __name__ == "__main__":
    exit_status, cost = timed(sys.argv[2:])
    with open(sys.argv[1], "w") as file:
        json.dump(cost, file)
    sys.exit(exit_status)
