#!/usr/bin/env python3
"""Times hone's profile and heap runtimes beside LLVM's and heaptrack.

Each row is the median CPU time of alternating runs, children included, and the median of the paired
ratios with its 95% interval."""
import argparse
import lzma
import os
import random
import re
import statistics
import struct
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path.insert(0, str(HERE.parent / "speed"))
from timing import Command, absolute, paired_ratio, timed  # noqa: E402

WORKLOADS = HERE.parent / "workloads"
CLANG, CLANGXX, PROFDATA = "clang-22", "clang++-22", "llvm-profdata-22"


def output_of(*command: str | Path, **options: Any) -> str:
    return str(subprocess.check_output(command, text=True, **options))


def compare(title: str, runs: int, commands: Mapping[str, Command], environment: dict[str, str] | None = None,
            source: str | Path = os.devnull) -> None:
    """`commands` maps names to command lines; the first is hone's and the second its peer's."""
    costs: dict[str, list[float]] = {name: [] for name in commands}
    for run in range(-1, runs):
        for name in list(commands)[:: 1 if run % 2 else -1]:
            with open(source) as stdin:
                status, cost = timed(commands[name], stdin=stdin, stdout=subprocess.DEVNULL,
                                     stderr=subprocess.DEVNULL, env=os.environ | (environment or {}))
            if status:
                sys.exit(f"{commands[name]} failed with status {status}")
            if run >= 0:
                costs[name].append(cost["cpu"])
    ratio = paired_ratio(*list(costs.values())[:2])
    times = ", ".join(f"{name} {statistics.median(costs[name]) * 1000:.1f} ms" for name in costs)
    print(f"{title}: {times}; ratio {ratio['ratio']:.3f} ({ratio['low']:.3f} to {ratio['high']:.3f})",
          flush=True)


def link_both(options: argparse.Namespace, objects: list[str], flag: str) -> dict[str, list[str]]:
    output_of(CLANG, flag, *objects, "-lm", "-o", "llvm")
    output_of(CLANG, flag, *objects, "-lm", "-o", "hone", *flags(options, "profile"))
    return {"hone": ["./hone"], "LLVM": ["./llvm"]}


def flags(options: argparse.Namespace, library: str) -> list[str]:
    return output_of(options.hone, "flags", library).split()


def start_up(options: argparse.Namespace) -> None:
    """A million counters in 50,000 functions, in a pool where all of them have been used."""
    names = [f"f{number}" for number in range(50_000)]
    Path("large.c").write_text(
        "".join(f"void {name}(int x) {{ {'if (x) {}' * 19} }}\n" for name in names)
        + f"void (*all[])(int) = {{ {', '.join(names)} }};\n"
        + "int main(int argc, char **argv)\n"
        + "{ for (int i = 0; i < 50000; i += argc > 1 ? 1 : 5000) all[i](1); }\n")
    output_of(CLANG, "-fprofile-instr-generate", "-c", "large.c")
    commands = link_both(options, ["large.o"], "-fprofile-instr-generate")
    pool = {"LLVM_PROFILE_FILE": "pool/%m"}
    for command in commands.values():
        output_of(*command, "all", env=pool)
    compare("start and exit", options.runs, commands, pool)


def compiling_sqlite(options: argparse.Namespace) -> Command:
    if not options.sqlite:
        sys.exit("name SQLite's amalgamation, sqlite3.c, with --sqlite")
    # SQLite seeds its generator from the system unless it is told not to.
    return ["-O2", "-DSQLITE_OMIT_RANDOMNESS", f"-I{options.sqlite.parent}", "-c", options.sqlite,
            WORKLOADS / "programs/sqlite_main.c"]


def sqlite(options: argparse.Namespace) -> None:
    """Also checks that the two profiles, and what LLVM's tools make of them, are the same."""
    script = WORKLOADS / "inputs/sqlite_train.sql"
    usual = compiling_sqlite(options)
    for kind in (["-fprofile-generate"], ["-fprofile-instr-generate", "-fcoverage-mapping"]):
        output_of(CLANG, *kind, *usual)
        commands = link_both(options, ["sqlite3.o", "sqlite_main.o"], kind[0])
        views = []
        for name in ("llvm", "hone"):
            with open(script) as stdin:
                output_of(f"./{name}", stdin=stdin, env={"LLVM_PROFILE_FILE": f"{name}.profraw"})
            output_of(PROFDATA, "merge", "-o", f"{name}.profdata", f"{name}.profraw")
            views.append(output_of(PROFDATA, "merge", "--text", "-o", "-", f"{name}.profraw"))
            if len(kind) > 1:
                views[-1] += output_of("llvm-cov-22", "report", name, f"-instr-profile={name}.profdata")
        print(f"SQLite {kind[0]}: the profiles", "are equal" if views[0] == views[1] else "DIFFER")
        compare(f"SQLite {kind[0]}", options.runs, commands, {"LLVM_PROFILE_FILE": "timed"}, script)
        use = kind[0].replace("generate", "use=hone.profdata")
        output_of(CLANG, use, "-Werror", "-Wno-profile-instr-unprofiled", *usual)


def beside_heaptrack(options: argparse.Namespace, title: str, command: Command,
                     environment: dict[str, str] | None = None) -> None:
    commands = {"hone": [options.hone, "heap", "-o", "hone.heap", "--", *command],
                "heaptrack": ["heaptrack", "-o", "peer", *command], "unprofiled": command}
    compare(title, options.runs, commands, environment)


def heap(options: argparse.Namespace) -> None:
    output_of(CLANGXX, "-O2", "-g", HERE / "programs/allocating.cpp", "-o", "plain")
    beside_heaptrack(options, "C++", ["./plain"])
    beside_heaptrack(options, "C++, 4 threads", ["./plain", "4"])
    beside_heaptrack(options, "Python", ["/usr/bin/python3", HERE / "programs/allocating.py"],
                     {"PYTHONMALLOC": "malloc"})


def accesses(options: argparse.Namespace) -> None:
    output_of(CLANGXX, "-O2", "-gmlt", "-fmemory-profile", "-fno-omit-frame-pointer", "-c",
              HERE / "programs/allocating.cpp")
    output_of(CLANGXX, "-fmemory-profile", "allocating.o", "-o", "llvm")
    output_of(CLANGXX, "-fmemory-profile", "allocating.o", "-o", "hone", *flags(options, "heap"))
    for title, arguments in {"accesses": list[str](), "accesses, 4 threads": ["4"]}.items():
        compare(title, options.runs, {"hone": ["./hone", *arguments], "LLVM": ["./llvm", *arguments]})


def with_frames_inline(yaml: str) -> bytes:
    """The records of a MemProf section, had each stack its frames in place of a reference."""
    def listed(entries: list[str]) -> bytes:
        parts = [struct.pack("<Q", len(entries))]
        for entry in entries:
            frames = re.findall(r"Function: (\w+), LineOffset: (\d+), Column: (\d+), \w+: (\w+)", entry)
            parts.append(struct.pack("<Q", len(frames)))
            parts += (struct.pack("<QII?", int(guid, 16), int(line), int(column), inline == "true")
                      for guid, line, column, inline in frames)
            figures = re.findall(r"(?m)^ +\w+: +(\d+)$", entry)
            parts.append(struct.pack("<IQQQ", *map(int, figures)) if figures else b"")
        return b"".join(parts)

    items = []
    for record in yaml.split("  - GUID:")[1:]:
        guid = int(record.split(None, 1)[0], 16)
        sites, _, calls = record.partition("CallSites:")
        data = listed(sites.split("- Callstack:")[1:]) + listed(calls.split("- Frames:")[1:])
        items.append(struct.pack("<4Q", guid, 8, len(data), guid) + data)
    return b"".join(items)


def random_queries(count: int) -> str:
    """Nested queries, which reach SQLite's allocator by many paths."""
    forms = ["{} + {}", "({} AND {})", "max({}, {})", "({} || {})", "CASE WHEN {} THEN {} END",
             "(SELECT {} FROM t WHERE {})", "({} IN (SELECT {} FROM t))", "({} BETWEEN 1 AND {})",
             "(SELECT {} FROM t UNION SELECT {})", "EXISTS (SELECT {} FROM t WHERE {} GROUP BY b)"]
    choose = random.Random(1).choice

    def term(depth: int) -> str:
        return choose(forms).format(term(depth - 1), term(depth - 1)) if depth else choose(["a", "b", "7"])

    return "CREATE TABLE t(a PRIMARY KEY, b); INSERT INTO t VALUES (1, 2), (3, 4);" + "".join(
        f"SELECT {term(3)} FROM t;" for _ in range(count))


def conversion(options: argparse.Namespace) -> None:
    """From LLVM's raw file to an indexed one: the time, and the size in each way to store frames."""
    output_of(CLANG, "-fmemory-profile", "-gmlt", "-fdebug-info-for-profiling", "-fno-omit-frame-pointer",
              "-mno-omit-leaf-frame-pointer", "-fno-optimize-sibling-calls", "-DSQLITE_OMIT_LOOKASIDE",
              *compiling_sqlite(options))
    output_of(CLANG, "-fmemory-profile", "sqlite3.o", "sqlite_main.o", "-lm", "-o", "sqlite")
    output_of("./sqlite", input=random_queries(1000), env={"MEMPROF_OPTIONS": "log_path=raw"})
    merge: Command = ["merge", *Path().glob("raw.*"), "--profiled-binary", "sqlite", "-o"]
    hone = [options.hone, "profdata"]
    compare("conversion", options.runs,
            {"hone": [*hone, *merge, "hone.memprof"], "LLVM": [PROFDATA, *merge, "llvm.memprof"]})

    yaml = output_of(PROFDATA, "show", "--memory", "hone.memprof")
    same = sorted(yaml.splitlines()) == sorted(output_of(PROFDATA, "show", "--memory", "llvm.memprof").splitlines())
    print(re.findall(r"Total contexts: \d+", yaml)[0] + ";", "the lines are equal" if same else "the lines DIFFER")
    output_of(*hone, *merge, "ids.memprof", "--memprof-version=2")
    output_of(options.hone, *merge[:-3], "--binary", "sqlite", "-o", "named.memprof")
    forms = {"frames inline": with_frames_inline(yaml)}
    for title, name in (("section 2", "ids"), ("section 3", "hone"), ("section 3 with names", "named"),
                        ("section 3 by llvm-profdata", "llvm")):
        forms[title] = Path(f"{name}.memprof").read_bytes()
    for title, data in forms.items():
        print(f"{title}: {len(data):,} bytes, zlib {len(zlib.compress(data)):,}, xz {len(lzma.compress(data)):,}")


def main() -> None:
    benchmarks = {"start-up": start_up, "sqlite": sqlite, "heap": heap, "accesses": accesses,
                  "conversion": conversion}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hone", type=absolute)
    parser.add_argument("names", nargs="+", choices=benchmarks)
    parser.add_argument("--runs", type=int, default=21)
    parser.add_argument("--sqlite", type=lambda path: Path(path).resolve(), help="sqlite3.c")
    options = parser.parse_args()
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            benchmarks[name](options)


if __name__ == "__main__":
    main()
