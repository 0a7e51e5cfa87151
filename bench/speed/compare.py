"""Runs hone beside BOLT, and prints tables of what their output gains and what they cost.

Results add up in WORK/results.json, so the workloads can be measured a few at a time."""
import argparse
import json
import os
import random
import statistics
import tempfile
from pathlib import Path
from typing import Any

import report
from budget import measure_budget
from timing import absolute, paired_ratio
from workload import NAMES, WITH_RELOCATIONS, Workload, say

MEASURES = ["speed", "tools", "training", "start-up", "budget", "samples"]
SAMPLED = ["cc1plus", "postgres"]


def alternate(workload: Workload, binaries: dict[str, Path], input_name: str, rounds: int) -> dict[str, list[float]]:
    """CPU times of each binary. In every round they all take turns, in a new order."""
    times: dict[str, list[float]] = {label: [] for label in binaries}
    shuffler = random.Random(1)
    for done in range(rounds):
        if done % 5 == 0:
            say(f"{workload.name}: '{input_name}' input, round {done + 1} of {rounds}")
        labels = shuffler.sample(list(binaries), len(binaries))
        costs = workload.run_in_turns([binaries[label] for label in labels], input_name)
        for label, cost in zip(labels, costs):
            times[label].append(cost["cpu"])
    return times


def summarize(times: dict[str, list[float]]) -> dict[str, Any]:
    def against(base: str, labels: list[str]) -> dict[str, dict[str, float]]:
        return {label: paired_ratio(times[label], times[base]) for label in labels}

    ours = [label for label in times if label.startswith("hone") and "bolt" in times]
    return {
        "rounds": len(times["original"]),
        "seconds": {label: statistics.median(values) for label, values in times.items()},
        "over_original": against("original", [label for label in times if label != "original"]),
        "over_bolt": against("bolt", ours),
    }


def time_copies(workload: Workload, files: dict[str, Path], rounds: int) -> dict[str, list[float]]:
    copies = {label: workload.copy(files[label], f"timed-{i}") for i, label in enumerate(files)}
    times = alternate(workload, copies, "test", rounds)
    for copy in copies.values():
        copy.unlink()
    return times


def share_of_gain(times: dict[str, list[float]]) -> dict[str, float]:
    gains = {label: [1 - time / original for time, original in zip(times[label], times["original"])]
             for label in ["samples", "hone"]}
    return paired_ratio(gains["samples"], gains["hone"])


def measure_speed(workload: Workload, tools: list[str], options: argparse.Namespace) -> dict[str, Any]:
    """All variants take turns in the same rounds."""
    files = {"original": workload.original, "control": workload.original}
    files.update({tool: workload.folder / f"{tool}.optimized" for tool in tools})
    if workload.name == "clang":
        workload.apply_hone(options.hone, "hone-stripped", workload.stripped(), options.flag)
        files["hone-stripped"] = workload.folder / "hone-stripped.optimized"
    for i, flag in enumerate(options.variant):
        files[flag] = workload.optimize(options.hone, f"variant-{i}", workload.folder / "hone.profile",
                                        [*options.flag, flag])
    if "samples" in options.measures and workload.name in SAMPLED:
        profile, sample_count = workload.sample(options.hone, options.samples)
        files["samples"] = workload.optimize(options.hone, "samples.optimized", profile, options.flag)
    times = time_copies(workload, files, options.rounds)
    results = {"speed": summarize(times)}
    results["speed"]["variants"] = {flag: paired_ratio(times[flag], times["hone"]) for flag in options.variant}
    if "samples" in times:
        results["samples"] = {"count": sample_count, "share": share_of_gain(times),
                              "over_original": results["speed"]["over_original"]["samples"]}
    return results


def measure(workload: Workload, options: argparse.Namespace) -> dict[str, Any]:
    costs = {"hone": workload.apply_hone(options.hone, "hone", workload.original, options.flag)}
    if workload.name in WITH_RELOCATIONS and not options.no_bolt:
        costs["bolt"] = workload.apply_bolt(options.refresh_bolt)
    results = {}
    if "tools" in options.measures:
        results["tools"] = {"text_size": workload.text_size(), "costs": costs}

    counting = {"original": workload.original}
    counting.update({tool: workload.folder / f"{tool}.instrumented" for tool in costs})
    few_rounds = max(options.rounds // 4, 1)
    if "training" in options.measures:
        results["training"] = summarize(alternate(workload, counting, "train", few_rounds))
    if "start-up" in options.measures and workload.name == "clang":
        results["start-up"] = summarize(alternate(workload, counting, "empty", options.rounds))

    if "budget" in options.measures:
        results["budget"] = measure_budget(options.hone, workload)
    if {"speed", "samples"} & set(options.measures):
        results.update(measure_speed(workload, list(costs), options))
    return results


def parse_options() -> argparse.Namespace:
    def some_of(names: list[str]) -> dict[str, Any]:
        def parse(text: str) -> list[str]:
            chosen = text.split(",") if text else []
            if not set(chosen) <= set(names):
                raise argparse.ArgumentTypeError("choose from " + ",".join(names))
            return chosen
        return {"type": parse, "default": names, "metavar": "LIST", "help": ",".join(names)}

    parser = argparse.ArgumentParser(prog="bench/run.sh", description=__doc__)
    parser.add_argument("hone", type=absolute)
    parser.add_argument("--workloads", **some_of(NAMES))
    parser.add_argument("--measures", **some_of(MEASURES))
    parser.add_argument("--rounds", type=int, default=20, help="of timed runs (default 20)")
    parser.add_argument("--flag", action="append", default=[], help="for hone optimize; may repeat")
    parser.add_argument("--variant", action="append", default=[], metavar="FLAG",
                        help="also time hone's output with this flag, such as --disable-pass=NAME; may repeat")
    parser.add_argument("--samples", type=int, default=800000, metavar="N",
                        help="repeat the sampled training until there are this many (default 800000)")
    parser.add_argument("--no-bolt", action="store_true", help="BOLT needs 14 GiB for clang")
    parser.add_argument("--refresh-bolt", action="store_true", help="do not reuse BOLT's results")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the speed table")
    parser.add_argument("--work", type=Path, help="a folder that other users can read",
                        default=Path(tempfile.gettempdir()) / f"hone-bench-{os.getuid()}")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    options.work.mkdir(parents=True, exist_ok=True)
    if options.work.stat().st_uid != os.getuid():
        parser.error(f"{options.work} belongs to another user; choose another with --work")
    return options


def main() -> None:
    options = parse_options()
    record = options.work / "results.json"
    results = json.loads(record.read_text()) if record.exists() else {}
    for name in options.workloads:
        results.setdefault(name, {}).update(measure(Workload(name, options.work.resolve()), options))
        record.write_text(json.dumps(results, indent=1))
    # With no workload chosen, this reports all that is on record.
    shown = {name: {kind: results[name][kind] for kind in options.measures if kind in results[name]}
             for name in options.workloads or NAMES if name in results}
    print(report.tables(shown), end="")
    if options.chart:
        options.chart.write_text(report.chart(shown))


main()
