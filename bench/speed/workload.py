"""One workload's folder: its program, and what hone and BOLT make of it."""
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from timing import Command, Cost, take_turns, timed

HERE = Path(__file__).resolve().parent
SCRIPTS = HERE.parent / "workloads"

# BOLT needs relocations, which Debian's own binaries lack.
WITH_RELOCATIONS = ["clang", "python", "sqlite"]
NAMES = WITH_RELOCATIONS + ["cc1plus", "perl", "python3.11", "postgres"]
BOLT_LAYOUT = ["--reorder-blocks=ext-tsp", "--reorder-functions=cdsort", "--split-functions",
               "--split-all-cold", "--icf=1"]
TOOL_REPEATS = 3
SAMPLE_FREQUENCY = 50000


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Workload:
    def __init__(self, name: str, work: Path) -> None:
        self.name = name
        self.folder = work / name
        self.original = self.folder / "original"
        self.checksums: dict[str, bytes] = {}
        self.folder.mkdir(parents=True, exist_ok=True)
        if not self.original.exists():
            say(f"{name}: building")
            subprocess.run([SCRIPTS / "build.sh", name, self.folder / "building"], check=True)
            (self.folder / "building").rename(self.original)

    def run(self, binary: Path, input_name: str) -> Cost:
        """The cost of one run, whose output must be the original's."""
        return self.run_in_turns([binary], input_name)[0]

    def run_in_turns(self, binaries: list[Path], input_name: str) -> list[Cost]:
        """The same for several, of which only one is let run at any moment."""
        if binaries != [self.original] and input_name not in self.checksums:
            self.run(self.original, input_name)
        cost_files = [self.folder / f"cost-{i}.json" for i in range(len(binaries))]
        timer = f"{sys.executable} -I {HERE / 'timing.py'}"
        outcomes = take_turns([["env", f"RUNNER={timer} {cost_file}", SCRIPTS / "run.sh", self.name,
                                binary, input_name] for binary, cost_file in zip(binaries, cost_files)])
        for binary, (status, checksum) in zip(binaries, outcomes):
            if status != 0:
                sys.exit(f"{binary} failed on the input '{input_name}'")
            if self.checksums.setdefault(input_name, checksum) != checksum:
                sys.exit(f"{binary} printed something else than the original on '{input_name}'")
        return [json.loads(cost_file.read_text()) for cost_file in cost_files]

    def record(self, binary: Path, input_name: str, name: str, event: str, frequency: int) -> Path:
        """Runs under perf, and gives the recording."""
        runner = f"perf record -q -N -e {event} -F {frequency} -o {self.folder / name}"
        subprocess.run([SCRIPTS / "run.sh", self.name, binary, input_name], env={**os.environ, "RUNNER": runner},
                       stdout=subprocess.DEVNULL, check=True)
        return self.folder / name

    def tool(self, command: Command, repeats: int = 1) -> Cost:
        """The cost of the run with the median wall time."""
        say(f"{self.name}: {Path(command[0]).name} -> {Path(command[command.index('-o') + 1]).name}")
        costs = []
        for _ in range(repeats):
            with open(self.folder / "tools.log", "a") as log:
                status, cost = timed(command, stdout=log, stderr=log)
            if status != 0:
                sys.exit(f"{command[0]} failed; see {log.name}")
            costs.append(cost)
        return sorted(costs, key=lambda cost: cost["wall"])[repeats // 2]

    def empty_folder(self, name: str) -> Path:
        """Open to all, as the server runs as another user."""
        folder = self.folder / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        folder.chmod(0o777)
        return folder

    def copy(self, binary: Path, name: str) -> Path:
        """Timed files are all written alike: how a file entered the page cache affects its speed."""
        return Path(shutil.copy(binary, self.folder / name))

    def stripped(self) -> Path:
        subprocess.run(["strip", self.original, "-o", self.folder / "stripped"], check=True)
        return self.folder / "stripped"

    def text_size(self) -> int:
        sizes = subprocess.check_output(["size", "-A", self.original], text=True)
        return next(int(line.split()[1]) for line in sizes.splitlines() if line.startswith(".text "))

    def apply_hone(self, hone: str, label: str, binary: Path, flags: list[str]) -> dict[str, Cost]:
        """Makes LABEL.instrumented and LABEL.optimized; returns what each step cost."""
        pool = self.empty_folder(f"{label}.raw")
        stem = self.folder / label
        instrument = self.tool([hone, "instrument", binary, "-o", f"{stem}.instrumented",
                                "--profile", f"{pool}/%m"], TOOL_REPEATS)
        self.run(Path(f"{stem}.instrumented"), "train")
        self.tool([hone, "merge", pool, "-o", f"{stem}.profile"])
        optimize = self.tool([hone, "optimize", binary, "-p", f"{stem}.profile", "-o",
                              f"{stem}.optimized", *flags], TOOL_REPEATS)
        return {"instrument": instrument, "optimize": optimize}

    def optimize(self, hone: str, label: str, profile: Path, flags: list[str]) -> Path:
        self.tool([hone, "optimize", self.original, "-p", profile, "-o", self.folder / label, *flags])
        return self.folder / label

    def sample(self, hone: str, least: int) -> tuple[Path, int]:
        """A profile of as many training runs as bring `least` timer samples, and their number."""
        folder, count = self.empty_folder("samples"), 0
        while count < least:
            recording = self.record(self.original, "train", f"samples/{count}.data", "cpu-clock:u", SAMPLE_FREQUENCY)
            count += subprocess.check_output(["perf", "script", "-i", recording, "-F", "ip"]).count(b"\n")
        self.tool([hone, "merge", *folder.iterdir(), "--binary", self.original, "-o", f"{folder}.profile"])
        return Path(f"{folder}.profile"), count

    def apply_bolt(self, refresh: bool) -> dict[str, Cost]:
        """The same for BOLT, whose results are kept for as long as the program stays the same."""
        record, identity = self.folder / "bolt.json", digest(self.original)
        raw = self.empty_folder("bolt.raw")
        if record.exists() and not refresh and json.loads(record.read_text())["of"] == identity:
            return dict(json.loads(record.read_text())["costs"])
        stem = self.folder / "bolt"
        instrument = self.tool(["llvm-bolt-22", self.original, "-o", f"{stem}.instrumented",
                                "--instrument", f"--instrumentation-file={raw}/profile"])
        self.run(Path(f"{stem}.instrumented"), "train")
        (raw / "profile").rename(f"{stem}.profile")
        optimize = self.tool(["llvm-bolt-22", self.original, "-o", f"{stem}.optimized",
                              f"--data={stem}.profile", *BOLT_LAYOUT])
        costs = {"instrument": instrument, "optimize": optimize}
        record.write_text(json.dumps({"of": identity, "costs": costs}))
        return costs
