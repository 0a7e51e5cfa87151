"""Runs the system's own programs as original, counting copy, optimized and shuffled, and compares them.

A case is not run again while hone, the seed and the case are unchanged and it has passed, so an
interrupted sweep resumes. It needs root, to build the sandbox; the programs run as nobody."""
import argparse
import dataclasses
import fnmatch
import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from catalog import Case, read_cases
from summary import print_summary
from trial import CaseResult, FileResult, Trial
from workspace import Workspace


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hone", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="names or shell patterns (default: all)")
    parser.add_argument("--folder", type=Path, default=Path("build-sweep"), help="keeps inputs and results")
    parser.add_argument("--seed", type=int, default=1, help="for --shuffle")
    parser.add_argument("-j", "--jobs", type=int, default=1, help="cases to run at once")
    parser.add_argument("--list", action="store_true", help="print the cases, and run none")
    return parser.parse_intermixed_args()


def select_cases(patterns: list[str]) -> list[Case]:
    cases = read_cases()
    for pattern in patterns:
        if not fnmatch.filter([case.name for case in cases], pattern):
            sys.exit(f"sweep: there is no case '{pattern}'; --list prints them")
    return [case for case in cases if any(fnmatch.fnmatch(case.name, pattern) for pattern in patterns or ["*"])]


def earlier_result(path: Path, key: str) -> CaseResult | None:
    if not path.exists():
        return None
    result = CaseResult(**json.loads(path.read_text()))
    result.files = {place: FileResult(**file) for place, file in json.loads(path.read_text())["files"].items()}
    return result if result.key == key and not result.problems else None


def check_case(workspace: Workspace, hone: Path, build: str, seed: int, case: Case) -> CaseResult:
    path = workspace.folder / "results" / f"{case.name}.json"
    key = hashlib.sha256(f"{build} {seed} {case}".encode()).hexdigest()
    result = earlier_result(path, key)
    if not result:
        try:
            result = Trial(workspace, hone, case, seed, key).check()
        except OSError as error:
            result = CaseResult(key, case.kind, problems=[str(error)])
        path.with_suffix(".new").write_text(json.dumps(dataclasses.asdict(result), indent=1))
        path.with_suffix(".new").replace(path)
    working = sum(file.state == "work" for file in result.files.values())
    print(f"{case.name}: {working} of {len(result.files)} files at work, {result.seconds:.0f} s:",
          "; ".join(result.problems) or "the same", flush=True)
    return result


def main() -> int:
    arguments = parse_arguments()
    cases = select_cases(arguments.cases)
    if arguments.list:
        print("\n".join(f"{case.name} {case.kind}" for case in cases))
        return 0
    if os.geteuid() != 0:
        sys.exit("sweep: it needs root to mount an overlay; run it with sudo")
    os.umask(0o022)
    hone = arguments.hone.resolve()
    build = hashlib.sha256(hone.read_bytes()).hexdigest()
    workspace = Workspace(arguments.folder.resolve())
    for case in cases:
        try:
            workspace.prepare(case)
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"sweep: cannot prepare the case {case.name}: {error}")
    with ProcessPoolExecutor(arguments.jobs) as pool:
        results = pool.map(functools.partial(check_case, workspace, hone, build, arguments.seed), cases)
        return 0 if print_summary({case.name: result for case, result in zip(cases, results)}) else 1


if __name__ == "__main__":
    sys.exit(main())
