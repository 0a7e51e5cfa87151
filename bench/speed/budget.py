"""Where an optimized program's time still goes, and what it executes."""
import json
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

from places import Code, is_patch, sampled_offsets
from workload import Workload

PLACES = ["copies", "original code", "patches", "PLT", "C library", "loader", "other libraries", "kernel"]
EVENTS = ["instructions", "taken_branches", "calls", "indirect_calls", "plt_calls", "table_jumps", "patch_jumps"]
FREQUENCY = 10000


def place_outside(file: str) -> str:
    name = Path(file).name
    if name.startswith(("[kernel", "vmlinux", "[unknown")):
        return "kernel"
    return "C library" if name.startswith("libc.") else "loader" if name.startswith("ld-") else "other libraries"


def place_inside(before: Code, after: Code, offset: int) -> str:
    section, address = after.locate(offset)
    if section == ".hone.text":
        return "copies"
    return "PLT" if section.startswith(".plt") else "patches" if is_patch(before, after, address) else "original code"


def measure_budget(hone: str, workload: Workload) -> dict[str, Any]:
    """The time is that of the held-out input. The events are those of training, as hone reports them."""
    optimized = workload.copy(workload.folder / "hone.optimized", "budget")
    recording = workload.record(optimized, "test", "budget.data", "cpu-clock", FREQUENCY)
    before, after = Code(workload.original), Code(optimized)
    shares: Counter[str] = Counter()
    for (file, offset), count in Counter(sampled_offsets(recording, [str(optimized)])).items():
        shares[place_inside(before, after, offset) if file == str(optimized) else place_outside(file)] += count
    report = json.loads(subprocess.check_output([hone, "optimize", workload.original, "-p",
                                                 workload.folder / "hone.profile", "-o", optimized, "--json"]))
    optimized.unlink()
    return {"time": {place: shares[place] / shares.total() for place in PLACES},
            "events": {event: [report["before"][event], report["after"][event]] for event in EVENTS}}
