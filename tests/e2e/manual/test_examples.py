"""What the documentation shows works."""

import re
import shlex
import textwrap

import jsonschema
import pytest
import yaml
from harness.runner import finish
from harness.support import PENSTOCK, POLICY_SCHEMA, ROOT

README = ROOT / "README.md"
EXAMPLES = sorted(ROOT.glob("configs/examples/*.yaml"))


def policies():
    for page in [README, *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text()
        for block in re.finditer(r"^ *```ya?ml\n(.*?)^ *```", text, re.M | re.S):
            line = text.count("\n", 0, block.start()) + 1
            yield pytest.param(textwrap.dedent(block[1]), id=f"{page.name}:{line}")
    no_policies = {*ROOT.glob("configs/*.openapi.yaml"), *ROOT.glob("configs/alerts*.yaml")}
    for file in sorted({*ROOT.glob("configs/*.yaml"), *EXAMPLES} - no_policies):
        yield pytest.param(file.read_text(), id=file.name)


@pytest.mark.parametrize("policy", policies())
def test_every_example_policy_passes_check_and_fits_the_schema(lab, policy):
    (lab.directory / "policy.yaml").write_text(policy)
    (lab.directory / ".npmrc").write_text("registry=https://registry.test/\n")  # For the npm preset.
    lab.run(PENSTOCK, "check", "--policy", "policy.yaml")
    jsonschema.Draft7Validator(POLICY_SCHEMA).validate(yaml.safe_load(policy))


@pytest.mark.parametrize("name", ["coding-agent", "ci-job", "gateway"])
def test_the_worked_examples_have_tests_and_no_warnings(lab, name):
    (lab.directory / ".npmrc").write_text("registry=file:///none\n")  # They must load where npm names no registry.
    done = lab.run(PENSTOCK, "check", "--policy", ROOT / "configs" / "examples" / f"{name}.yaml")
    assert re.search(r"0 warnings, ([1-9]\d*) of \1 tests passed", done.stdout), done.stderr


def test_the_readmes_run_prints_what_it_shows(runner):
    command, shown = re.search(r"```console\n\$ build/penstock (.*?)\n(.*?)```", README.read_text(), re.S).groups()
    done = finish(runner.start(runner.binary, *shlex.split(command)))
    assert done.stdout + done.stderr == shown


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
