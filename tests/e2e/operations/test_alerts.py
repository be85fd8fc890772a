"""The Prometheus alert rules."""

import re

import pytest
import yaml
from harness.support import ROOT

RULES_FILE = ROOT / "configs/alerts.yaml"
TESTS_FILE = ROOT / "configs/alerts.test.yaml"
RULES = [rule for group in yaml.safe_load(RULES_FILE.read_text())["groups"] for rule in group["rules"]]
EXPRESSIONS = "\n".join(rule["expr"] for rule in RULES)


def test_the_rules_pass_their_tests(lab):
    lab.run("promtool", "check", "rules", "--lint-fatal", RULES_FILE)
    lab.run("promtool", "test", "rules", TESTS_FILE)


def test_each_rule_fires_in_a_test():
    assert set(re.findall(r'alertname="(\w+)"', TESTS_FILE.read_text())) == {rule["alert"] for rule in RULES}


@pytest.mark.parametrize("metric", sorted(set(re.findall(r"\bpenstock_(\w+)", EXPRESSIONS))))
def test_each_metric_is_documented(metric):
    rows = re.findall(r"^\|(.*?)\|", (ROOT / "docs/reference/operations.md").read_text(), re.M)
    assert any(f"`{metric}`" in first_cell for first_cell in rows), f"the manual has no row for {metric}"


def test_each_reason_is_documented():
    reasons = re.findall(r"`(\w+)`", (ROOT / "docs/reference/refusals.md").read_text())
    patterns = "|".join(re.findall(r'reason=~?"(.*?)"', EXPRESSIONS)).split("|")
    assert [pattern for pattern in patterns if not any(re.fullmatch(pattern, each) for each in reasons)] == []
