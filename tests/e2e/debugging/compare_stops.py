"""Runs a command under a debugger with the original and with the tuned file at one path, and checks
that breakpoints stop in the same places with the same frames. A variable must have its value, or none."""
import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PROGRAMS = Path(__file__).parent / "programs"
SHOWN = int(os.environ.get("SHOWN", "3"))
# A larger number may be an address, and the heap and the libraries lie elsewhere.
LARGEST_NUMBER = 1 << 32


def debugger_command(name: str, command: list[str]) -> list[str]:
    if "lldb" in name:
        return [name, "--no-lldbinit", "--batch", "-O", "settings set plugin.symbol-locator.debuginfod.server-urls ''",
                "-o", f"command script import {PROGRAMS}/lldb_stops.py", "--", *command]
    return [name, "-q", "-batch", "-nx", "-iex", "set debuginfod enabled off", "-x", f"{PROGRAMS}/gdb_stops.py",
            "--args", *command]


def record(arguments: argparse.Namespace, version: str, places: list[str], hits: int, is_control: bool = False) -> Any:
    shutil.copy(version, arguments.path)
    with tempfile.TemporaryDirectory() as folder:
        socket = f"{folder}/socket" if arguments.qemu else None
        job = {"places": places, "hits": hits, "depth": arguments.depth, "frames": arguments.frames,
               "randomizes": is_control, "libraries": os.path.dirname(os.path.abspath(arguments.path)),
               "socket": socket, "sysroot": arguments.sysroot, "result": f"{folder}/result"}
        Path(folder, "job").write_text(json.dumps(job))
        qemu = socket and subprocess.Popen([arguments.qemu, "-seed", "1", "-L", arguments.sysroot, "-g", socket,
                                            *arguments.command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while qemu and qemu.poll() is None and not Path(folder, "socket").exists():
            time.sleep(0.01)
        said = subprocess.run(debugger_command(arguments.debugger, arguments.command), stdin=subprocess.DEVNULL,
                              env=os.environ | {"STOPS_JOB": f"{folder}/job", "PYTHONDONTWRITEBYTECODE": "1"},
                              capture_output=True, text=True, errors="replace")
        if qemu:
            qemu.kill()
            qemu.wait()
        if not Path(folder, "result").exists():
            sys.exit(f"{arguments.debugger} failed on {version}: {said.stdout[-1000:]}{said.stderr[-2000:]}")
        result = json.loads(Path(folder, "result").read_text())
    result["complaints"] = [line for line in said.stderr.splitlines() if "DW_" in line or "dwarf" in line.lower()]
    return result


def places_of(stop: Any) -> list[str]:
    """A function in glibc's assembly has several names, and a debugger takes any."""
    return [re.sub("^(__GI_)?_*", "", frame["place"]) for frame in stop["frames"]]


def values_of(before: Any, after: Any) -> Iterator[tuple[str, int, int | None]]:
    for old, new in zip(before["frames"], after["frames"]):
        for name, value in old["values"].items():
            if value is not None and abs(value) < LARGEST_NUMBER:
                yield f"{name} in {old['place']}", value, new["values"].get(name)


def distance(before: Any, after: Any) -> tuple[bool, int]:
    return (places_of(before) != places_of(after),
            sum(new not in (old, None) for _, old, new in values_of(before, after)))


def keep_repeatable(stops: dict[str, list[Any]], again: dict[str, list[Any]]) -> list[str]:
    """Forgets the values that differ, and returns the places whose frames do not."""
    places = [place for place in stops if list(map(places_of, stops[place])) == list(map(places_of, again[place]))]
    for place in places:
        for first, second in zip(stops[place], again[place]):
            for frame, other in zip(first["frames"], second["frames"]):
                frame["values"] = dict(frame["values"].items() & other["values"].items())
    return places


class Comparison:
    def __init__(self, hits: int) -> None:
        self.hits = hits
        self.counts: Counter[str] = Counter()

    def differ(self, kind: str, text: str) -> None:
        self.counts[kind] += 1
        if self.counts[kind] <= SHOWN:
            print(text)

    def add_stop(self, place: str, before: Any, after: Any) -> None:
        self.counts["stops"] += 1
        self.counts["in copies"] += after["in_copy"]
        expected, actual = places_of(before), places_of(after)
        if actual != expected:
            same = len(os.path.commonprefix([expected, actual]))
            self.differ("backtraces", f"{place}: from frame {same} on:\n  {actual[same:same + 2]}, not\n"
                                      f"  {expected[same:same + 2]}")
            return
        for name, old, new in values_of(before, after):
            self.counts["values"] += 1
            if new is None:
                self.differ("lost", f"{place}: {name} is optimized out")
            elif new != old:
                self.differ("wrong", f"{place}: {name} is {new}, not {old}")

    def add_breakpoint(self, place: str, old: list[Any], new: list[Any]) -> None:
        """Pairs each stop of the original with the closest of the later ones that can be spared."""
        self.counts["breakpoints"] += len(old) > 0
        if len(new) < len(old):
            self.differ("missed", f"{place}: {len(new)} stops, not {len(old)}")
        taken = 0
        for index, before in enumerate(old[:len(new)]):
            choices = range(taken, index + 1 + max(len(new) - len(old), 0))
            taken = min(choices, key=lambda choice: distance(before, new[choice])) + 1
            self.add_stop(place, before, new[taken - 1])
        if (taken if len(old) == self.hits else len(new)) > len(old):
            self.differ("more", f"{place}: more stops")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hits", type=int, default=1000, help="of each breakpoint")
    parser.add_argument("--depth", type=int, default=3, help="how many pointers and members to follow")
    parser.add_argument("--frames", type=int, default=100)
    parser.add_argument("--control", action="store_true",
                        help="leave out what differs when the original runs at other addresses")
    parser.add_argument("--qemu")
    parser.add_argument("--sysroot", default="/")
    parser.add_argument("debugger")
    parser.add_argument("original")
    parser.add_argument("tuned")
    parser.add_argument("path", help="where the command takes the file from")
    parser.add_argument("places", help="a file with FILE:LINE or a function's name on each line")
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()
    places = Path(arguments.places).read_text().splitlines()
    old = record(arguments, arguments.original, places, arguments.hits)
    new = record(arguments, arguments.tuned, places, 3 * arguments.hits)
    if arguments.control:
        again = record(arguments, arguments.original, places, arguments.hits, is_control=True)
        places = keep_repeatable(old["stops"], again["stops"])
    comparison = Comparison(arguments.hits)
    for place in places:
        comparison.add_breakpoint(place, old["stops"][place], new["stops"][place])
    if old["status"] != new["status"] or len(new["complaints"]) > len(old["complaints"]):
        comparison.differ("runs", f"status {new['status']}, not {old['status']}: {new['complaints'][:3]}")
    counts = comparison.counts
    print(f"{arguments.debugger}: {counts['breakpoints']} breakpoints were hit, {counts['missed']} less often and "
          f"{counts['more']} more often. Of {counts['stops']} stops, {counts['in copies']} are in copies, and "
          f"{counts['backtraces']} have other frames. Of {counts['values']} values, {counts['wrong']} differ and "
          f"{counts['lost']} are lost.")
    # lldb also stops at the lowest address of a line in each block, which the layout changes.
    faults = ["missed", "backtraces", "wrong", "runs"] + ([] if "lldb" in arguments.debugger else ["more"])
    sys.exit(any(counts[kind] for kind in faults) or counts["in copies"] * 2 <= counts["stops"]
             or counts["lost"] * 10 >= counts["values"])


if __name__ == "__main__":
    main()
