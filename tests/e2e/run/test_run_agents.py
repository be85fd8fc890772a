"""Real agents under `penstock run`, with their own sandboxes on."""

import json

import pytest
from harness.services.agents import Messages, Responses, install

# ~/.probe is writable in penstock's view, so a refusal there shows that the agent's own sandbox is on.
PROBE = "echo made > made.txt; git status --short; git config remote.origin.url; touch ~/.probe; cat ~/.ssh/id"


@pytest.fixture
def model(lab, runner):
    site = lab.upstream("model.test")
    runner.allow(site.rule(credential="key"), credentials={"key": {"source": {"env": "API_KEY"}}})
    runner.write("~/.ssh/id", "private")
    runner.outside("git init -q; git remote add origin https://git.test/a")
    return site


def check(runner, done, api):
    assert "Done." in done.stdout and "penstock: these" not in done.stderr
    for shown in ("?? made.txt", "https://git.test/a", ".probe': Read-only file system", ".ssh/id: No such file"):
        assert shown in api.outputs[-1]
    assert (runner.project / "made.txt").read_text() == "made\n"


def test_claude_code(runner, model):
    program = install(runner, "@anthropic-ai/claude-code-linux-*[0-9]") / "claude"
    api = Messages(model, PROBE)
    sandbox = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
    runner.write("~/.claude/settings.json", json.dumps({"sandbox": sandbox}))
    runner.env |= {"ANTHROPIC_BASE_URL": model.url(""), "ANTHROPIC_API_KEY": "made-up", "SHELL": "/bin/bash"}
    runner.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    check(runner, runner.run(program, "-p", "Go.", "--allowedTools", "Bash"), api)


def test_codex(runner, model):
    (program,) = install(runner, "@openai/codex-linux-*").glob("vendor/*/*/codex")
    api = Responses(model, PROBE)
    provider = f'[model_providers.mock]\nname = "mock"\nbase_url = "{model.url("/v1")}"\nenv_key = "API_KEY"\n'
    runner.write("~/.codex/config.toml", f'model = "mock"\nmodel_provider = "mock"\n{provider}')
    settings = ["--sandbox", "workspace-write", "-c", "sandbox_workspace_write.exclude_slash_tmp=true"]
    check(runner, runner.run(program, "exec", *settings, "Go."), api)
