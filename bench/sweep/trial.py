"""Takes one case through its four versions: original, counting, optimized and shuffled."""
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from catalog import HERE, Case, files_of, language_of
from workspace import TIME_LIMIT, Outcome, Workspace

# A file did real work if it ran this many of its own instructions, beyond those of being loaded.
LEAST_WORK = 1000
# Parts of the refusals that docs/compatibility.md announces for whole classes of files.
EXPECTED_REFUSALS = ("Go ", "OCaml", "GHC", "dynamic loader", "no function that hone could count")
CHECK_PATCHES = HERE.parent.parent / "tests/e2e/rewrite/programs/check_patches.py"


@dataclass
class FileResult:
    language: str
    # work, version (also: only loaded), unused, refused, expected-refusal, or fault (of hone itself)
    state: str = "unused"
    message: str = ""


@dataclass
class CaseResult:
    key: str  # of everything that the result depends on
    kind: str
    files: dict[str, FileResult] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    tests: dict[str, int] = field(default_factory=dict)  # of a suite, by outcome
    seconds: float = 0  # of CPU time


def cpu_seconds() -> float:
    return sum(os.times()[:4])


class Trial:
    def __init__(self, workspace: Workspace, hone: Path, case: Case, seed: int, key: str) -> None:
        self.workspace, self.hone, self.case, self.seed = workspace, hone, case, seed
        self.folder = workspace.folder / "cases" / case.name
        self.files = files_of(case, workspace.prepared)
        self.result = CaseResult(key, case.kind)
        self.result.files = {place: FileResult(language_of(path)) for place, path in self.files.items()}

    def check(self) -> CaseResult:
        """Leaves the case's folder behind if there is a problem or a refusal."""
        start = cpu_seconds()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        if "without:tables" in self.case.words:
            self.remove_unwind_tables()
        expected = self.run("original", self.workspace.empty)
        if self.case.kind == "suite":
            words = (line.split()[0].decode(errors="replace") for line in expected.output.splitlines() if line)
            self.result.tests = dict(Counter(words))
        did_something = "passed" in self.result.tests if self.case.kind == "suite" else expected.output
        if expected.status != 0 or not did_something:
            self.result.problems.append(f"the original fails, with status {expected.status}")
        else:
            self.check_versions(expected)
        if not self.result.problems and all(file.state != "refused" for file in self.result.files.values()):
            shutil.rmtree(self.folder)
        self.result.seconds = cpu_seconds() - start
        return self.result

    def remove_unwind_tables(self) -> None:
        for place, path in self.files.items():
            self.files[place] = bare = self.folder / f"bare{place}"
            bare.parent.mkdir(parents=True, exist_ok=True)
            subprocess.run(["objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", path, bare], check=True,
                           stderr=subprocess.DEVNULL)

    def check_patches(self, place: str, output: Path) -> None:
        twin = Path(f"{self.files[place]}.twin")
        if not twin.exists():
            return
        done = subprocess.run([sys.executable, CHECK_PATCHES, "objdump", twin, output], capture_output=True, text=True)
        if done.returncode != 0:
            self.result.problems.append(f"{output}: {done.stderr.strip()}")

    def check_versions(self, expected: Outcome) -> None:
        places = [place for place in self.files
                  if self.rewrite("counting", place, "instrument", "--profile", f"/run/profiles{place}/%m.hraw")]
        loading = self.measure_loading(places)
        self.compare("counting", places, expected)
        places = [place for place in places if self.classify(place, loading.get(place, 0))]
        versions: dict[str, list[str]] = {"optimized": [],
                                          "shuffled": ["--shuffle", str(self.seed), "--max-growth", "10000"]}
        for version, options in versions.items():
            done = [place for place in places
                    if self.rewrite(version, place, "optimize", "-p", str(self.profile("counting", place)), *options)]
            self.compare(version, done, expected)

    def profile(self, run: str, place: str) -> Path:
        return self.folder / f"{run}.profiles{place}"

    def run(self, name: str, layer: Path, function: str = "") -> Outcome:
        profiles = self.folder / f"{name}.profiles"
        profiles.mkdir(exist_ok=True)
        shutil.chown(profiles, "nobody")
        outcome = self.workspace.run(function or f"case_{self.case.name}", layer, profiles,
                                     self.folder / f"{name}.log")
        (self.folder / f"{name}.output").write_bytes(outcome.output)
        return outcome

    def rewrite(self, version: str, place: str, command: str, *options: str) -> bool:
        output = self.folder / f"{version}{place}"
        output.parent.mkdir(parents=True, exist_ok=True)
        words = [str(self.hone), command, str(self.files[place]), "-o", str(output), "-j1", *options]
        try:
            done = subprocess.run(words, capture_output=True, text=True, errors="replace", timeout=TIME_LIMIT)
            status, message = done.returncode, done.stderr.partition("\n")[0]
        except subprocess.TimeoutExpired:
            status, message = -1, "it hangs"
        if status == 0:
            self.check_patches(place, output)
            return True
        file = self.result.files[place]
        file.message = f"{version}: {message}"
        if status != 1 or "self-check" in message or "bug" in done.stderr.split():
            file.state = "fault"
            self.result.problems.append(f"hone fails with status {status}: {message}: {' '.join(words)}")
        else:
            file.state = "expected-refusal" if any(part in message for part in EXPECTED_REFUSALS) else "refused"
        return False

    def instructions_run(self, run: str, place: str) -> tuple[int, int]:
        """Returns the file's executed instructions and its processes."""
        if not any(self.profile(run, place).glob("*.hraw")):
            return 0, 0
        done = subprocess.run([self.hone, "show", "--json", "--all", self.profile(run, place)], capture_output=True)
        if done.returncode != 0:
            self.result.problems.append(f"hone cannot read {self.profile(run, place)}")
            return 0, 0
        shown = json.loads(done.stdout)
        return sum(function["instructions"] for function in shown["functions"]), shown["processes"]

    def measure_loading(self, places: list[str]) -> dict[str, int]:
        """The instructions that each library runs when it is only loaded."""
        libraries = [place for place in places if ".so" in Path(place).name]
        if not libraries:
            return {}
        (self.folder / "loading.profiles").mkdir()
        (self.folder / "loading.profiles/libraries").write_text("".join(f"{place}\n" for place in libraries))
        self.run("loading", self.folder / "counting", "load_only")
        totals = {place: self.instructions_run("loading", place) for place in libraries}
        return {place: total // processes for place, (total, processes) in totals.items() if processes}

    def classify(self, place: str, loading: int) -> bool:
        """Returns whether the file ran at all."""
        instructions, processes = self.instructions_run("counting", place)
        if instructions > 0:
            did_work = self.case.kind != "version" and instructions >= loading * processes + LEAST_WORK
            self.result.files[place].state = "work" if did_work else "version"
        return instructions > 0

    def compare(self, version: str, places: list[str], expected: Outcome) -> None:
        if not places or self.run(version, self.folder / version) == expected:
            return
        if any(self.run("original-again", self.workspace.empty) != expected for _ in range(2)):
            problem = "the original's output varies"
        elif self.run(f"{version}-again", self.folder / version) == expected:
            problem = f"the {version} files gave a wrong result in one of two runs"
        else:
            problem = f"the {version} files give a wrong result: {' '.join(self.bisect(version, places, expected))}"
        self.result.problems.append(f"{problem}; see {self.folder}/{version}.output")

    def bisect(self, version: str, places: list[str], expected: Outcome) -> list[str]:
        """Narrows a wrong result down to as few files as halving can."""
        layer = self.folder / "part"
        while len(places) > 1:
            for half in (places[:len(places) // 2], places[len(places) // 2:]):
                shutil.rmtree(layer, ignore_errors=True)
                for place in half:
                    Path(f"{layer}{place}").parent.mkdir(parents=True, exist_ok=True)
                    Path(f"{layer}{place}").hardlink_to(self.folder / f"{version}{place}")
                if self.run("part", layer) != expected:
                    places = half
                    break
            else:
                break
        return places
