"""Prints the sweep's counts, as the tables of docs/compatibility.md."""
from collections import Counter

from trial import CaseResult, FileResult

# A file can be in several cases. It is counted once, under the first of these states that it has.
STATES = ("fault", "refused", "expected-refusal", "work", "version", "unused")
LANGUAGES = ("C", "C++", "Rust")
REFUSAL_LIMIT = 0.01


def each_file_once(results: dict[str, CaseResult]) -> dict[str, FileResult]:
    rows = [row for result in results.values() for row in result.files.items()]
    return dict(sorted(rows, key=lambda row: -STATES.index(row[1].state)))


def print_summary(results: dict[str, CaseResult]) -> bool:
    """Returns whether the sweep passed."""
    files = each_file_once(results)
    print("\n| Files | C | C++ | Rust | All |\n|---|---|---|---|---|")
    for origin, is_conda in (("Debian", False), ("conda-forge", True)):
        for state, title in (("work", "on real work"), ("version", "only loaded, or asked for a version"),
                             ("unused", "instrumented, but not run")):
            counts = Counter(file.language for place, file in files.items()
                             if file.state == state and place.startswith("/sweep/conda/") == is_conda)
            cells = " | ".join(f"{counts[language]:,}" for language in LANGUAGES)
            print(f"| {origin}, {title} | {cells} | {counts.total():,} |")

    print("\n| Suite | Passed | Failed on the original too | Skipped |\n|---|---|---|---|")
    for name, result in results.items():
        if result.kind == "suite":
            cells = " | ".join(f"{result.tests.get(outcome, 0):,}" for outcome in ("passed", "failed", "skipped"))
            print(f"| {name.removesuffix('_suite')} | {cells} |")

    print()
    for place, file in sorted(files.items()):
        if file.state in ("refused", "expected-refusal"):
            print(f"{file.state}: {file.message}")
    problems = [f"{name}: {problem}" for name, result in results.items() for problem in result.problems]
    for problem in problems:
        print(problem)
    states = Counter(file.state for file in files.values())
    minutes = sum(result.seconds for result in results.values()) / 60
    print(f"{len(results)} cases with {len(files):,} files took {minutes:.1f} minutes of CPU time: "
          f"{len(problems)} problems, {states['refused']} files refused, "
          f"and {states['expected-refusal']} more as documented")
    return not problems and states["refused"] <= REFUSAL_LIMIT * len(files)
