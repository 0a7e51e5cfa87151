"""The results as Markdown tables, and as a chart."""
import math
from typing import Any

from budget import EVENTS, PLACES

Results = dict[str, dict[str, Any]]  # by workload and measure, as in results.json

LABELS = {"hone": "hone", "hone-stripped": "hone, stripped input", "bolt": "BOLT"}
COLOURS = {"hone": "#1b6ca8", "hone-stripped": "#7db4dc", "bolt": "#c9822b"}


def ratio_text(estimate: dict[str, float] | None) -> str:
    if estimate is None:
        return ""
    interval = "" if math.isnan(estimate["low"]) else " ({low:.3f} to {high:.3f})"
    return ("{ratio:.3f}" + interval).format(**estimate)


def table(title: str, heads: list[str], rows: list[list[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    text = "".join("| " + " | ".join(line) + " |\n" for line in lines)
    return f"{title}\n\n{text}\n" if rows else ""


def having(results: Results, kind: str) -> list[tuple[str, Any]]:
    return [(name, result[kind]) for name, result in results.items() if kind in result]


def time_rows(results: Results, kind: str, columns: list[str]) -> list[list[str]]:
    rows = []
    for name, times in having(results, kind):
        for label in ["hone", "hone-stripped"]:
            if label in times["seconds"]:
                shown = [label] + columns
                rows.append([name if label == "hone" else f"{name}, stripped",
                             str(times["rounds"]), f"{times['seconds']['original']:.3f} s",
                             *(ratio_text(times["over_original"].get(other)) for other in shown),
                             ratio_text(times["over_bolt"].get(label))])
    return rows


def tool_rows(results: Results) -> list[list[str]]:
    def cost_text(cost: dict[str, float]) -> str:
        return "{wall:.2f} s, {cpu:.2f} s, {memory:,.0f} MiB".format(**cost)

    rows = []
    for name, tools in having(results, "tools"):
        for step, ours in tools["costs"]["hone"].items():
            theirs = tools["costs"].get("bolt", {}).get(step)
            rows.append([
                name, step, cost_text(ours), f"{ours['cpu'] * 1e9 / tools['text_size']:.0f} ns",
                cost_text(theirs) if theirs else "",
                ", ".join(f"{theirs[key] / ours[key]:.1f}x" for key in ours) if theirs else "",
            ])
    return rows


def tables(results: Results) -> str:
    heads = ["Program", "Rounds", "Original", "hone", "BOLT"]
    return "".join([
        table("CPU time of the result over the original's, on held-out input (95% interval)",
              heads + ["Control", "hone over BOLT"],
              time_rows(results, "speed", ["bolt", "control"])),
        table("CPU time with a flag over that without", ["Program", "Flag", "Ratio"],
              [[name, flag, ratio_text(estimate)] for name, times in having(results, "speed")
               for flag, estimate in times.get("variants", {}).items()]),
        table("Optimized from timer samples", ["Program", "Samples", "CPU time", "Share of the counters' gain"],
              [[name, f"{found['count']:,}", ratio_text(found["over_original"]), ratio_text(found["share"])]
               for name, found in having(results, "samples")]),
        table("Where the result's CPU time goes, on held-out input", ["Program", *PLACES],
              [[name, *(f"{budget['time'][place]:.1%}" for place in PLACES)]
               for name, budget in having(results, "budget")]),
        table("Millions of events in training, before and after", ["Program", *EVENTS],
              [[name, *(" to ".join(f"{count / 1e6:,.1f}" for count in budget["events"][event]) for event in EVENTS)]
               for name, budget in having(results, "budget")]),
        table("What the tools cost: wall time, CPU time, peak memory",
              ["Program", "Step", "hone", "CPU per byte of text", "BOLT", "BOLT over hone"],
              tool_rows(results)),
        table("CPU time of training over the original's", heads + ["hone over BOLT"],
              time_rows(results, "training", ["bolt"])),
        table("The same on an empty file, with the profile already there",
              heads + ["hone over BOLT"], time_rows(results, "start-up", ["bolt"])),
    ])


def chart(results: Results) -> str:
    """A bar from zero for each result, with its interval and a line at the original's time."""
    left, scale, bar, top = 110, 480, 16, 56
    parts, y = [], top

    def text(x: float, baseline: int, words: str, anchor: str = "start") -> None:
        parts.append(f'<text x="{x:.0f}" y="{baseline}" text-anchor="{anchor}">{words}</text>')

    text(left, 18, "CPU time over the original's, on held-out input (less is better)")
    for i, (label, words) in enumerate(LABELS.items()):
        x = left + [0, 70, 240][i]
        parts.append(f'<rect x="{x}" y="30" width="12" height="12" fill="{COLOURS[label]}"/>')
        text(x + 17, 41, words)
    for name, times in having(results, "speed"):
        text(left - 8, y + 12, name, "end")
        for label in (label for label in LABELS if label in times["over_original"]):
            estimate = times["over_original"][label]
            ratio = estimate["ratio"]
            parts.append(f'<rect x="{left}" y="{y}" width="{ratio * scale:.1f}" height="{bar - 2}" '
                         f'fill="{COLOURS[label]}"/>')
            if not math.isnan(estimate["low"]):
                parts.append(f'<path d="M{left + estimate["low"] * scale:.1f} {y + 7}'
                             f'H{left + estimate["high"] * scale:.1f}" stroke="#222"/>')
            text(left + 1.2 * scale, y + 12, f"{ratio:.2f}")
            y += bar
        y += 10
    parts.append(f'<path d="M{left + scale} {top - 6}V{y}" stroke="#222" stroke-dasharray="3"/>')
    text(left + scale, y + 14, "original", "middle")
    return (f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 {y + 24}" width="740" '
            'font-family="sans-serif" font-size="13">\n'
            '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n")
