"""Draws the benchmark's JSON as an SVG chart, and prints it as the Markdown tables of docs/performance.md."""

import argparse
import json
import math
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from rounding import number

Results = dict[str, Any]

NAMES = {"product": "penstock", "haproxy": "HAProxy", "haproxy-h2": "HAProxy, h2", "nginx": "nginx"}
NAMES |= {"squid": "squid", "direct": "No proxy"}
PEERS = ("haproxy", "haproxy-h2", "nginx")
RIVALS = {  # Where they are not the three peers.
    "tunnel": ("haproxy", "nginx"),
    "slow-reader": ("haproxy", "nginx"),  # With HTTP/2 to the origin, HAProxy times out.
    "install": ("direct",),
    "agent-turn": ("direct",),
}
TARGETS = {  # By workload: what the chart calls it, and the highest ratio that meets the target.
    "h1": ("HTTP/1.1 request, CPU", 0.90),
    "h2": ("HTTP/2 request, CPU", 0.95),
    "handshake": ("Full handshake, CPU", 1.00),
    "post": ("64 KiB POST, CPU", 1.05),
    "download": ("Download, CPU", 1.05),
    "latency": ("Added latency at p50", 1.00),
    "tunnel": ("Tunnel, CPU", 1.05),
    "idle": ("Idle connection, memory", 1.10),
    "slow-reader": ("Slow reader, memory", 1.25),
    "install": ("npm and git, over no proxy", 1.10),
    "agent-turn": ("Model call, over no proxy", 1.05),
}
UNTARGETED = {  # The metrics to publish.
    "install": ["npm s", "git s"],
    "startup": ["ms to first response"],
    "reconnect": ["CPU us/request"],
    "connect": ["CPU us/request"],
    "new-host": ["CPU us/request"],
    "events": ["CPU us/event", "KiB/stream"],
    "workers": ["CPU, two over one"],
    "counts": ["h1 calls/request", "h1 mallocs/request", "h2 calls/request", "h2 mallocs/request"],
}

WIDTH, ROW_HEIGHT, MARGIN = 820, 30, 20
PLOT_LEFT, PLOT_RIGHT, PLOT_TOP = 205, 610, 78
# The chart brings its own background, since an image cannot tell the colour of the page around it.
PAPER, INK, FAINT_INK, GRID, MET, MISSED = "#ffffff", "#1f2328", "#59636e", "#d8dee4", "#2a7ab9", "#c8500a"


class Unusable(Exception):
    """The results lack a figure that a ratio needs."""


@dataclass(frozen=True)
class Comparison:
    workload: str
    label: str
    target: float
    metric: str
    figures: dict[str, float]  # By contender.

    @property
    def ratio(self) -> float:
        return self.figures["product"] / min(figure for name, figure in self.figures.items() if name != "product")

    @property
    def met(self) -> bool:
        return self.ratio <= self.target


def headline(results: Results, workload: str, contender: str) -> tuple[str, float]:
    cell = results.get(workload, {}).get(contender, {})
    if not cell.get("medians"):
        raise Unusable(f"{workload} has no figure for {contender}: {cell.get('failure') or 'it was not run'}")
    metric, value = next(iter(cell["medians"].items()))
    if value <= 0:
        raise Unusable(f"{workload} gave {value} {metric} for {contender}, which makes no ratio")
    return metric, value


def comparisons(results: Results) -> list[Comparison]:
    def compare(workload: str, label: str, target: float) -> Comparison:
        figures = {name: headline(results, workload, name)[1] for name in ("product", *RIVALS.get(workload, PEERS))}
        return Comparison(workload, label, target, headline(results, workload, "product")[0], figures)

    return [compare(workload, *rest) for workload, rest in TARGETS.items()]


def markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in (header, *rows)]
    return "".join([lines[0], "|---" * len(header) + "|\n", *lines[1:]])


def target_table(results: Results) -> str:
    contenders = ("product", *PEERS, "direct")
    rows = [
        [f"`{each.workload}`", each.metric]
        + [number(each.figures[name]) if name in each.figures else "n/a" for name in contenders]
        + [f"{each.ratio:.2f}", f"{each.target:.2f}", "met" if each.met else "**missed**"]
        for each in comparisons(results)
    ]
    return markdown(["Workload", "Figure", *(NAMES[name] for name in contenders), "Ratio", "Target", "Outcome"], rows)


def untargeted_table(results: Results) -> str:
    """Empty if none of these workloads was run."""
    workloads = [workload for workload in UNTARGETED if workload in results]
    contenders = [name for name in NAMES if any(name in results[workload] for workload in workloads)]

    def figure(cell: Results, metric: str) -> str:
        if cell.get("failure"):
            return "**failed**"
        return number(cell["medians"][metric]) if metric in cell.get("medians", {}) else "n/a"

    rows = [
        [f"`{workload}`", metric, *(figure(results[workload].get(name, {}), metric) for name in contenders)]
        for workload in workloads
        for metric in UNTARGETED[workload]
    ]
    return markdown(["Workload", "Figure", *(NAMES[name] for name in contenders)], rows) if rows else ""


def text(x: float, y: float, words: str, fill: str = INK, anchor: str = "start", weight: str = "normal") -> str:
    style = f'fill="{fill}" text-anchor="{anchor}" font-weight="{weight}"'
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def upright(x: float, top: float, height: float, stroke: str, width: float = 1, dashes: str = "none") -> str:
    style = f'stroke="{stroke}" stroke-width="{width}" stroke-dasharray="{dashes}"'
    return f'<path d="M{x:.1f} {top:.1f}v{height}" {style}/>'


def chart(results: Results) -> str:
    rows = comparisons(results)
    largest = max(max(each.ratio, each.target) for each in rows)
    step = 0.5 if largest <= 4 else math.ceil(largest / 8)
    steps = math.ceil(largest / step)
    plot_height = ROW_HEIGHT * len(rows)
    height = PLOT_TOP + plot_height + 62

    def x_of(ratio: float) -> float:
        return PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * ratio / (steps * step)

    title = "penstock's cost over that of the best of nginx and two set-ups of HAProxy"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
        ' font-family="Helvetica, Arial, sans-serif" font-size="13" role="img">',
        f"<title>{title}</title>",
        f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="8" fill="{PAPER}" stroke="{GRID}"/>',
        f'<g font-size="16">{text(MARGIN, 30, title, weight="bold")}</g>',
        text(MARGIN, 50, f"Shorter is better. {results['rounds']} rounds of {results['seconds']:g} s.", FAINT_INK),
    ]
    ratio_x, target_x, outcome_x = PLOT_RIGHT + 60, PLOT_RIGHT + 115, PLOT_RIGHT + 135
    parts += [text(x, PLOT_TOP - 4, words, FAINT_INK, "end") for x, words in ((ratio_x, "ratio"), (target_x, "target"))]
    for tick in (index * step for index in range(steps + 1)):
        parts.append(upright(x_of(tick), PLOT_TOP, plot_height, GRID))
        parts.append(text(x_of(tick), PLOT_TOP + plot_height + 17, f"{tick:g}", FAINT_INK, "middle"))
    parts.append(upright(x_of(1), PLOT_TOP, plot_height, FAINT_INK, dashes="3 3"))
    for index, each in enumerate(rows):
        top, colour = PLOT_TOP + index * ROW_HEIGHT, MET if each.met else MISSED
        length = x_of(each.ratio) - PLOT_LEFT
        parts += [
            text(PLOT_LEFT - 10, top + 20, each.label, anchor="end"),
            f'<rect x="{PLOT_LEFT}" y="{top + 7}" width="{length:.1f}" height="16" fill="{colour}"/>',
            upright(x_of(each.target), top + 3, 24, INK, 3),
            text(ratio_x, top + 20, f"{each.ratio:.2f}", anchor="end", weight="bold"),
            text(target_x, top + 20, f"{each.target:.2f}", anchor="end"),
            text(outcome_x, top + 20, "met" if each.met else "missed", colour, weight="bold"),
        ]
    parts += [
        upright(PLOT_LEFT, height - 31, 18, INK, 3),
        text(PLOT_LEFT + 10, height - 17, "target", FAINT_INK),
        upright(PLOT_LEFT + 80, height - 31, 18, FAINT_INK, dashes="3 3"),
        text(PLOT_LEFT + 90, height - 17, "level with the best peer, or with no proxy", FAINT_INK),
        "</svg>",
    ]
    return "\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="what scripts/benchmark --json wrote")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    arguments = parser.parse_args()
    try:
        results = json.loads(arguments.results.read_text())
        arguments.chart.write_text(chart(results), encoding="utf-8")
    except (OSError, json.JSONDecodeError, Unusable) as error:
        sys.exit(f"chart: {error}")
    print("\n".join(filter(None, [target_table(results), untargeted_table(results)])), end="")


if __name__ == "__main__":
    main()
