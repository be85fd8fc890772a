"""The real agents' calls go through a model rule: they are counted and capped, and masking spoils no file."""

import json
import re
import secrets

import pytest
from harness.services.agents import Call
from harness.services.vendors import Anthropic, Google, OpenAi

pytestmark = pytest.mark.private_network

FIXTURE = '{{\n  "user": "{user}", "token": "{token}",\n  "url": "postgres://app:{password}@db/shop"\n}}\n'


def claude_tools(path):
    return (
        Call("Read", {"file_path": path}),
        lambda old, new: Call("Edit", {"file_path": path, "old_string": old, "new_string": new}),
        lambda text: Call("Write", {"file_path": path, "content": text}),
    )


def codex_tools(path):
    return (
        f"cat {path}",
        lambda old, new: f"apply_patch <<'END'\n*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n"
        "*** End Patch\nEND",
        lambda text: f"cat > {path} <<'END'\n{text}END",
    )


def gemini_tools(path):
    edit = {"file_path": path, "instruction": "Rename the user."}
    return (
        Call("read_file", {"file_path": path}),
        lambda old, new: Call("replace", edit | {"old_string": old, "new_string": new}),
        lambda text: Call("write_file", {"file_path": path, "content": text}),
    )


def authorise(vendor, way):
    vendor.runner.env["SHELL"] = "/bin/bash"
    getattr(vendor, way)()


@pytest.mark.parametrize("way", ["use_key", "sign_in"])
@pytest.mark.parametrize("kind, tools", [(Anthropic, claude_tools), (OpenAi, codex_tools), (Google, gemini_tools)])
def test_a_fixture_survives_an_edit_and_a_rewrite(lab, runner, kind, tools, way):
    values = {"token": "ghp_" + secrets.token_hex(18), "password": "pw" + secrets.token_hex(6) + "7"}
    fixture = runner.write("fixture.json", FIXTURE.format(user="ann", **values))
    read, edit, write = tools(str(fixture))

    def as_the_model_saw_it(outputs, user):
        token, password = re.findall(r"MASKED_[0-9A-F]+", outputs[0])[:2]
        return FIXTURE.format(user=user, token=token, password=password)

    vendor = kind(
        lab,
        runner,
        read,
        lambda outputs: edit(*(as_the_model_saw_it(outputs, user).splitlines()[1] for user in ("ann", "bob"))),
        "cp fixture.json edited.json",
        lambda outputs: write(as_the_model_saw_it(outputs, "cy")),
    )
    authorise(vendor, way)
    done = runner.run(*vendor.command())
    assert (runner.project / "edited.json").read_text() == FIXTURE.format(user="bob", **values)
    assert fixture.read_text() == FIXTURE.format(user="cy", **values)
    seen = json.dumps(vendor.model.calls) + runner.audit.path.read_text()
    assert [value for value in values.values() if value in seen] == []
    used = sum(int(count) for count in re.findall(r"penstock: \S+ used (\d+) tokens", done.stderr))
    usages = [record["usage"] for record in runner.audit.records() if "usage" in record]
    assert len(usages) >= 5
    assert used == sum(count for usage in usages for name, count in usage.items() if name.endswith("_tokens"))


@pytest.mark.parametrize("way", ["use_key", "sign_in"])
@pytest.mark.parametrize("kind", [Anthropic, OpenAi, Google])
def test_a_limit_from_the_command_line_stops_the_agent(lab, runner, kind, way):
    vendor = kind(lab, runner, "echo made > made.txt")
    authorise(vendor, way)
    done = runner.run(*vendor.command(), flags=["--limit", "tokens: 100/day"], check=False)
    assert done.returncode != 0 and "budget_exhausted" in done.stderr
    assert "{tokens: 100/day} has no room" in done.stdout + done.stderr
    assert not any("tools" in call for call in vendor.model.calls)
