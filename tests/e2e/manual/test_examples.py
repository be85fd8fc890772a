"""What the documentation shows works."""

import re
import textwrap

import jsonschema
import pytest
import yaml
from harness.support import PENSTOCK, POLICY_SCHEMA, ROOT

README = ROOT / "README.md"
EXAMPLES = sorted(ROOT.glob("configs/examples/*.yaml"))
# A GitHub workflow, and the misspelt key that the troubleshooting guide shows on purpose.
NOT_A_GOOD_POLICY = re.compile(r"^jobs:|\{host: docs\.python\.org, method: GET\}", re.M)


def yaml_blocks(page):
    """Each block's line, the file name in its opening comment (as in `# teams/a.yaml`) if any, and its other text."""
    text = page.read_text()
    for block in re.finditer(r"^ *```ya?ml\n(?: *# (\S+\.ya?ml)\n)?(.*?)^ *```", text, re.M | re.S):
        yield text.count("\n", 0, block.start()) + 1, block[1], textwrap.dedent(block[2])


def policies():
    """Each policy, with the files that go beside it: the named blocks of its page that a block refers to."""
    for page in [README, *sorted(ROOT.glob("docs/**/*.md"))]:
        blocks = list(yaml_blocks(page))
        files = {name: text for _, name, text in blocks if name and any(name in other for _, _, other in blocks)}
        for line, name, text in blocks:
            if name not in files and not NOT_A_GOOD_POLICY.search(text):
                yield pytest.param(text, files, id=f"{page.relative_to(ROOT)}:{line}")
    no_policies = {*ROOT.glob("configs/*.openapi.yaml"), *ROOT.glob("configs/alerts*.yaml")}
    for file in sorted({*ROOT.glob("configs/*.yaml"), *EXAMPLES} - no_policies):
        yield pytest.param(file.read_text(), {}, id=file.name)


@pytest.mark.parametrize("policy, files", policies())
def test_every_example_policy_passes_check_and_fits_the_schema(lab, policy, files):
    for name, text in (files | {"policy.yaml": policy}).items():
        (lab.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (lab.directory / name).write_text(text)
    (lab.directory / ".npmrc").write_text("registry=https://registry.test/\n")  # For the npm preset.
    lab.run(PENSTOCK, "check", "--policy", "policy.yaml")
    jsonschema.Draft7Validator(POLICY_SCHEMA).validate(yaml.safe_load(policy))


@pytest.mark.parametrize("name", ["coding-agent", "ci-job", "gateway"])
def test_the_worked_examples_have_tests_and_no_warnings(lab, name):
    (lab.directory / ".npmrc").write_text("registry=file:///none\n")  # They must load where npm names no registry.
    done = lab.run(PENSTOCK, "check", "--policy", ROOT / "configs" / "examples" / f"{name}.yaml")
    assert re.search(r"0 warnings, ([1-9]\d*) of \1 tests passed", done.stdout), done.stderr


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
