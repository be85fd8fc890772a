"""Medians, ratios and the tables that show them."""

import re
import statistics
from dataclasses import dataclass, field

from contenders import DIRECT
from rounding import number
from trial import Metrics

DIRECTORIES = r"(?<![\w/])(/[\w.+-]+)+/"  # Left out of the JSON, which gets published.


@dataclass
class Cell:
    """One contender on one workload. A single bad round fails the whole cell."""

    rounds: list[Metrics] = field(default_factory=list)
    failure: str | None = None

    def medians(self) -> Metrics:
        if self.failure or not self.rounds:
            return {}
        return {name: statistics.median(metrics[name] for metrics in self.rounds) for name in self.rounds[0]}


Row = dict[str, Cell]  # By contender.


def add_latency_over_direct(row: Row) -> None:
    """Leads each round's percentiles with their excess over the same round without a proxy."""
    if row[DIRECT].failure:
        return
    baselines = row[DIRECT].rounds
    for cell in row.values():
        cell.rounds = [
            {f"added {name}": value - baseline[name] for name, value in metrics.items()} | metrics
            for metrics, baseline in zip(cell.rounds, baselines)
        ]


def headline_ratios(row: Row) -> dict[str, Metrics]:
    """For each contender, its headline figure divided by each peer's."""
    headlines = {name: next(iter(cell.medians().values()), 0.0) for name, cell in row.items()}
    headlines = {name: value for name, value in headlines.items() if value > 0}
    return {name: {peer: value / headlines[peer] for peer in headlines} for name, value in headlines.items()}


def as_json(row: Row) -> dict[str, object]:
    ratios = headline_ratios(row)
    return {
        name: {
            "medians": cell.medians(),
            "ratios": ratios.get(name),
            "rounds": cell.rounds,
            "failure": cell.failure and re.sub(DIRECTORIES, "", cell.failure),
        }
        for name, cell in row.items()
    }


def as_table(workload: str, row: Row) -> str:
    metric_names = list(dict.fromkeys(metric for cell in row.values() for metric in cell.medians()))
    ratios = headline_ratios(row)
    columns = [metric_names[0], "min..max", *metric_names[1:]] if metric_names else ["outcome"]
    header = [workload, *columns, *(f"x {peer}" for peer in ratios)]
    lines, remarks = [header], []
    for name, cell in row.items():
        if medians := cell.medians():
            headline, *others = (number(medians[metric]) if metric in medians else "n/a" for metric in metric_names)
            samples = [metrics[metric_names[0]] for metrics in cell.rounds]
            spread = f"{number(min(samples))}..{number(max(samples))}"
            lines.append([name, headline, spread, *others, *map(number, ratios.get(name, {}).values())])
        elif cell.failure:
            lines.append([name, "failed"])
            remarks.append(f"{name} failed: {cell.failure}")
        else:
            lines.append([name, "passed" if cell.rounds else "n/a"])
    widths = [max(len(line[column]) for line in lines if column < len(line)) for column in range(len(header))]
    aligned = ["  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in lines]
    return "\n".join(aligned + remarks)
