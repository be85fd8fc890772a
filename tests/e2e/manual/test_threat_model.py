"""Every promise of the threat model names tests, and they exist."""

import re

from harness.support import ROOT


def existing_tests():
    for file in ROOT.glob("tests/e2e/*/test_*.py"):
        names = re.findall(r"^def (test_\w+)\(", file.read_text(), re.M)
        yield from (f"{file.parent.name}/{file.name}::{name}" for name in names)
    for file in ROOT.glob("tests/p*/**/*_test.cpp"):
        yield from map(".".join, re.findall(r"^TEST(?:_[FP])?\((\w+),\s+(\w+)\)", file.read_text(), re.M))


def test_each_promise_names_tests_that_exist():
    promises = (ROOT / "docs/reference/threat-model.md").read_text().split("\n## Promises\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (?!Promise \|)(.+) \| (.*) \|$", promises, re.M)
    named = {promise: re.findall(r"`(.+?)`", tests) for promise, tests in rows}
    assert len(named) > 20 and all(named.values())
    assert {name for names in named.values() for name in names} - set(existing_tests()) == set()
