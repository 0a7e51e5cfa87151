"""Measures how much of a fresh profile's gain a stale one keeps: (original - stale) / (original - fresh).

Both builds are stripped, except where hone is compared with BOLT. WORK keeps the releases, their
profiles and the simulator's counts, so a second run repeats only what hone's output changes."""
import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from timing import absolute, median_costs, paired_ratio, take_turns
from workload import BOLT_LAYOUT, digest, say

HERE = Path(__file__).resolve().parent
SCRIPTS = HERE.parent / "stale"
MEASURES = ["misses", "time", "cost", "deployed"]


class Pair(NamedTuple):
    program: str
    source: str
    old: str
    new: str
    with_bolt: bool = False


PAIRS = {
    "postgres-patch": Pair("postgres", "debian", "oldest", "newest"),
    "redis-patch": Pair("redis", "debian", "oldest", "newest"),
    "postgres-year": Pair("postgres", "conda", "16.0", "17.0"),
    "redis-year": Pair("redis", "conda", "7.2.0", "7.4.0"),
    "sqlite-year": Pair("sqlite", "conda", "3.40.0", "3.44.2", with_bolt=True),
    "clang-year": Pair("clang", "debian", "14", "16", with_bolt=True),
    "clang-relinked": Pair("clang", "debian", "16", "16-relinked"),
    "cc1plus": Pair("cc1plus", "debian", "11", "12"),
}


def call(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


class Release:
    """Every version of its binary lies beside the original, where it finds its libraries and data."""

    def __init__(self, pair: Pair, version: str, work: Path, hone: str) -> None:
        self.program, self.hone = pair.program, hone
        self.folder = work / f"{pair.program}-{pair.source}-{version}"
        if not (self.folder / "program").exists():
            say(f"{self.folder.name}: fetching")
            call(SCRIPTS / "fetch.sh", pair.program, pair.source, version, self.folder)
        self.named = (self.folder / "program").resolve()
        self.stripped = self.path("stripped")
        # A server runs as another user, who must be able to leave its results.
        self.results = self.folder / "results"
        self.results.mkdir(exist_ok=True)
        self.results.chmod(0o777)
        if not self.stripped.exists():
            call("strip", self.named, "-o", self.stripped)

    def path(self, label: str) -> Path:
        return self.named.with_name(label)

    def command(self, binary: Path, input_name: str, runner: str = "") -> list[str | Path]:
        return ["env", f"RUNNER={runner}", SCRIPTS / "run.sh", self.program, self.folder, binary, input_name]

    def train(self, binary: Path) -> Path:
        """The folder of raw profiles."""
        raw = self.results / f"{binary.name}.raw"
        if not raw.exists():
            say(f"{self.folder.name}: training {binary.name}")
            call(self.hone, "instrument", binary, "-o", self.path("counting"), "--profile", f"{raw}.new/%m")
            call(*self.command(self.path("counting"), "train"))
            Path(f"{raw}.new").rename(raw)
        return raw

    def profile(self, binary: Path) -> Path:
        path = self.results / f"{binary.name}.hprof"
        call(self.hone, "merge", self.train(binary), "--binary", binary, "-o", path)
        return path

    def fdata(self) -> Path:
        path = self.results / "profile.fdata"
        call(self.hone, "merge", self.train(self.named), "--text", "-o", path)
        return path

    def bolt(self, label: str, *flags: str | Path) -> Path:
        if not self.path(label).exists():
            say(f"{self.folder.name}: llvm-bolt -> {label}")
            has_relocations = ".rela.text" in call("readelf", "-SW", self.named)
            layout = [flag for flag in BOLT_LAYOUT if has_relocations or "reorder-functions" not in flag]
            call("llvm-bolt-22", self.named, "-o", self.path(label), *layout, *flags)
        return self.path(label)

    def misses(self, binary: Path) -> int:
        """Cachegrind's misses in a 32 KiB instruction cache, on the held-out input."""
        path = self.results / f"{digest(binary)}.cachegrind"
        if not path.exists():
            say(f"{self.folder.name}: simulating {binary.name}")
            call(*self.command(binary, "test", "valgrind -q --tool=cachegrind --I1=32768,8,64 --read-inline-info=no "
                                               f"--cachegrind-out-file={path}.new"))
            Path(f"{path}.new").rename(path)
        return int(path.read_text().splitlines()[-1].split()[2])

    def times(self, binaries: dict[str, Path], rounds: int) -> dict[str, list[float]]:
        """CPU times on the held-out input. All versions take turns, and must print the same."""
        copies = {label: Path(shutil.copy(binary, self.path(f"timed-{label}"))) for label, binary in binaries.items()}
        timer = self.results / "timing.py"
        shutil.copy(HERE / "timing.py", timer)
        times: dict[str, list[float]] = {label: [] for label in binaries}
        shuffler = random.Random(1)
        for _ in range(rounds):
            labels = shuffler.sample(list(binaries), len(binaries))
            outcomes = take_turns([self.command(copies[label], "test",
                                                f"/usr/bin/python3 -IS {timer} {self.results / label}.json")
                                   for label in labels])
            if len(set(outcomes)) != 1 or outcomes[0][0] != 0:
                sys.exit(f"{self.folder.name}: the versions fail or differ: {dict(zip(labels, outcomes))}")
            for label in labels:
                times[label].append(json.loads((self.results / f"{label}.json").read_text())["cpu"])
        return times


def optimize_both(old: Release, new: Release, keeps_symbols: bool) -> dict[str, Path]:
    label = "named" if keeps_symbols else "stripped"
    before, binary = (old.named, new.named) if keeps_symbols else (old.stripped, new.stripped)
    fresh, stale = new.path(f"{label}-fresh"), new.path(f"{label}-stale")
    call(new.hone, "optimize", binary, "-p", new.profile(binary), "-o", fresh)
    match = json.loads(call(new.hone, "optimize", binary, "-p", old.profile(before), "--stale", "-o", stale,
                            "--json"))["stale"]
    print(f"  {label}: matched {match['exact_percent']:.1f}% exactly, {match['loose_percent']:.1f}% loosely "
          f"and {match['unmatched_percent']:.1f}% not at all")
    return {fresh.name: fresh, stale.name: stale}


def optimize_with_bolt(old: Release, new: Release) -> dict[str, Path]:
    yaml = old.results / "profile.yaml"
    old.bolt("bolt-fresh", f"--data={old.fdata()}", "-w", yaml)
    return {"bolt-fresh": new.bolt("bolt-fresh", f"--data={new.fdata()}"),
            "bolt-stale": new.bolt("bolt-stale", f"--data={yaml}", "--infer-stale-profile")}


def print_gains(new: Release, binaries: dict[str, Path], options: argparse.Namespace) -> None:
    tools = [label.removesuffix("-stale") for label in binaries if label.endswith("-stale")]
    if "misses" in options.measure:
        misses = {label: new.misses(binary) for label, binary in binaries.items()}
        for tool in tools:
            original, fresh, stale = misses["original"], misses[f"{tool}-fresh"], misses[f"{tool}-stale"]
            print(f"  {tool}, I1 misses: original {original:,}, fresh {fresh / original:.3f}, "
                  f"stale {stale / original:.3f}, kept {(original - stale) / (original - fresh):.3f}")
    if "time" in options.measure:
        times = new.times(binaries, options.rounds)
        for tool in tools:
            fresh_gains, stale_gains = ([1 - a / b for a, b in zip(times[f"{tool}-{age}"], times["original"])]
                                        for age in ("fresh", "stale"))
            gain = statistics.median(fresh_gains)
            kept = paired_ratio([gain + b - a for a, b in zip(fresh_gains, stale_gains)], [gain] * options.rounds)
            print(f"  {tool}, CPU time: original {statistics.median(times['original']):.2f} s, "
                  f"fresh {1 - gain:.3f}, stale {1 - gain * kept['ratio']:.3f}, "
                  f"kept {kept['ratio']:.2f} ({kept['low']:.2f} to {kept['high']:.2f})")


def print_cost(old: Release, new: Release) -> None:
    optimize: list[str | Path] = [new.hone, "optimize", new.stripped, "-o", new.path("costed"), "-p"]
    plain = new.results / "plain.hprof"
    call(new.hone, "merge", new.train(new.stripped), "-o", plain)
    fresh, stale = median_costs(3, [[*optimize, plain], [*optimize, old.profile(old.stripped), "--stale"]])
    print(f"  optimizing: fresh {fresh['cpu']:.2f} s and {fresh['memory']:.0f} MiB, stale "
          f"{stale['cpu'] / fresh['cpu']:.2f} and {stale['memory'] / fresh['memory']:.2f} times that")


def print_deployed(release: Release, rounds: int) -> None:
    """One file is made from samples of the original, and a second from samples of that file."""
    binaries = {"original": release.stripped}
    recording = release.results / "perf.data"
    for sampled, label in ("original", "first"), ("first", "second"):
        call(*release.command(binaries[sampled], "train", f"perf record -q -N -e cpu-clock:u -F 20000 -o {recording}"))
        binaries[label] = release.path(label)
        call(release.hone, "optimize", release.stripped, "-p", recording, "-o", binaries[label])
    times = release.times(binaries, rounds)
    first, second = (paired_ratio(times[label], times["original"])["ratio"] for label in ("first", "second"))
    both = paired_ratio(times["second"], times["first"])
    print(f"  CPU time from samples of the original {first:.3f}, and from samples of that file {second:.3f}; "
          f"second over first {both['ratio']:.3f} ({both['low']:.3f} to {both['high']:.3f})")


def measure(name: str, work: Path, options: argparse.Namespace) -> None:
    pair = PAIRS[name]
    old, new = (Release(pair, version, work, options.hone) for version in (pair.old, pair.new))
    print(f"{name}: {pair.old} to {pair.new}")
    if digest(old.stripped) == digest(new.stripped):
        print("  the package lists offer only one release")
        return
    binaries = {"original": new.stripped, **optimize_both(old, new, False)}
    if pair.with_bolt and not options.no_bolt:
        binaries |= optimize_both(old, new, True) | optimize_with_bolt(old, new)
    print_gains(new, binaries, options)
    if "cost" in options.measure:
        print_cost(old, new)
    if "deployed" in options.measure and pair.program == "cc1plus":
        print_deployed(new, options.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hone", type=absolute)
    parser.add_argument("--pair", nargs="+", choices=PAIRS, default=list(PAIRS))
    parser.add_argument("--measure", nargs="*", choices=MEASURES, default=MEASURES)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--no-bolt", action="store_true")
    parser.add_argument("--work", type=absolute, help="default: a temporary folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        os.chmod(temporary, 0o755)
        for name in options.pair:
            if PAIRS[name].source == "conda" and not shutil.which("micromamba"):
                print(f"{name}: not measured, as it needs micromamba")
                continue
            measure(name, Path(options.work or temporary), options)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
