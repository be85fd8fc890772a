"""The published chart and tables are what the published benchmark results give."""

import json
import sys

import pytest
from harness.support import ROOT

RESULTS = ROOT / "docs/benchmark.json"
PEERS = ["haproxy", "haproxy-h2", "nginx"]


@pytest.fixture
def results():
    return json.loads(RESULTS.read_text())


def draw(lab, results, **options):
    source = lab.directory / "results.json"
    source.write_text(json.dumps(results))
    script = ROOT / "scripts/yardstick/chart.py"
    return lab.run(sys.executable, "-B", script, source, lab.directory / "chart.svg", **options)


def test_the_chart_and_the_tables_come_from_the_results(lab, results):
    tables = draw(lab, results).stdout.split("\n\n")
    assert (lab.directory / "chart.svg").read_text() == (ROOT / "docs/benchmark.svg").read_text()
    assert len(tables) == 2
    for table in tables:
        assert table in (ROOT / "docs/performance.md").read_text()


def test_the_run_was_long_enough_to_quote(results):
    assert results["rounds"] >= 9 and results["seconds"] >= 3


@pytest.mark.parametrize("best", PEERS)
def test_a_target_is_judged_against_the_best_peer(lab, results, best):
    for name, cost in (dict.fromkeys(PEERS, 100) | {"product": 48, best: 50}).items():
        results["h1"][name]["medians"]["CPU us/request"] = cost
    row = next(line for line in draw(lab, results).stdout.splitlines() if line.startswith("| `h1` |"))
    assert row.endswith("| 0.96 | 0.90 | **missed** |")


def test_a_failed_workload_gives_no_chart(lab, results):
    results["post"]["nginx"] = {"medians": {}, "failure": "it hung"}
    done = draw(lab, results, check=False)
    assert done.returncode == 1 and "post has no figure for nginx: it hung" in done.stderr
    assert not (lab.directory / "chart.svg").exists()
