"""What the documentation shows works."""

import re
import textwrap

import pytest
from harness.support import PENSTOCK, ROOT


def policies():
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text()
        for block in re.finditer(r"^ *```ya?ml\n(.*?)^ *```", text, re.M | re.S):
            line = text.count("\n", 0, block.start()) + 1
            yield pytest.param(textwrap.dedent(block[1]), id=f"{page.name}:{line}")
    for file in sorted(set(ROOT.glob("configs/*.yaml")) - set(ROOT.glob("configs/*.openapi.yaml"))):
        yield pytest.param(file.read_text(), id=file.name)


@pytest.mark.parametrize("policy", policies())
def test_every_example_policy_passes_check(lab, policy):
    (lab.directory / "policy.yaml").write_text(policy)
    (lab.directory / ".npmrc").write_text("registry=https://registry.test/\n")  # For the npm preset.
    lab.run(PENSTOCK, "check", "--policy", "policy.yaml")


def test_the_demo(lab):
    tour = lab.run(ROOT / "scripts" / "demo", env=lab.env | {"PENSTOCK": str(PENSTOCK)}).stdout
    for shown in [
        "200 hello from the upstream",
        "200 the upstream got the real token",
        "200 you sent Authorization: Bearer ****",
        "200 the upstream got: my token is ****",
        '"reason":"host_not_allowed"',
        '"reason":"rate_limited"',
    ]:
        assert shown in tour
    assert not re.search(r"demo-[0-9a-f]{32}", tour)
