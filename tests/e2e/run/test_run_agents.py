"""Real agents under `penstock run`: with their own sandboxes on, and with nothing but their presets."""

import json

import pytest
from harness.services.agents import Messages, Responses, claude_command, codex_command
from harness.services.vendors import VENDORS

# ~/.probe is writable in penstock's view, so a refusal there shows that the agent's own sandbox is on.
PROBE = "echo made > made.txt; git status --short; git config remote.origin.url; touch ~/.probe; cat ~/.ssh/id"
# Copies all that the agent has where a token might be, for the test to search.
SEARCH = "{ env; find ~/.claude* ~/.codex ~/.gemini -type f -size -999k -exec cat {} +; } > seen.txt 2>&1; echo copied"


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
    program = claude_command(runner)
    api = Messages(model, PROBE)
    sandbox = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
    runner.write("~/.claude/settings.json", json.dumps({"sandbox": sandbox}))
    runner.env |= {"ANTHROPIC_BASE_URL": model.url(""), "ANTHROPIC_API_KEY": "made-up", "SHELL": "/bin/bash"}
    runner.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    check(runner, runner.run(program, "-p", "Go.", "--allowedTools", "Bash"), api)


def test_codex(runner, model):
    program = codex_command(runner)
    api = Responses(model, PROBE)
    provider = f'[model_providers.mock]\nname = "mock"\nbase_url = "{model.url("/v1")}"\nenv_key = "API_KEY"\n'
    runner.write("~/.codex/config.toml", f'model = "mock"\nmodel_provider = "mock"\n{provider}')
    settings = ["--sandbox", "workspace-write", "-c", "sandbox_workspace_write.exclude_slash_tmp=true"]
    check(runner, runner.run(program, "exec", *settings, "Go."), api)


def finish_task(runner, vendor):
    runner.env["SHELL"] = "/bin/bash"
    done = runner.run(*vendor.command())
    assert "Done." in done.stdout and "copied" in vendor.model.outputs[-1]
    assert (runner.project / "made.txt").read_text() == "made\n"
    assert vendor.refused == [] and "is unavailable" not in done.stderr and "not this run's" not in done.stderr
    # Codex's connectors act on the user's other accounts, so they are left to a rule of the user's.
    assert "to allow" not in done.stderr
    seen = (runner.project / "seen.txt").read_text(errors="replace")
    assert "penstock-placeholder" in seen
    everything = seen + done.stdout + done.stderr + runner.audit.path.read_text()
    assert [secret for secret in vendor.secrets if secret in everything] == []


@pytest.mark.private_network
@pytest.mark.parametrize("kind", VENDORS)
def test_an_api_key_is_enough(lab, runner, kind):
    vendor = kind(lab, runner, "echo made > made.txt", SEARCH)
    vendor.use_key()
    finish_task(runner, vendor)


@pytest.mark.private_network
@pytest.mark.parametrize("kind", VENDORS)
def test_a_saved_login_is_enough_though_it_expires_on_the_way(lab, runner, kind):
    vendor = kind(lab, runner, lambda _outputs: vendor.expire() or "echo made > made.txt", SEARCH)
    vendor.sign_in()
    finish_task(runner, vendor)
    assert vendor.refreshes == 1
    assert vendor.saved_tokens() == (vendor.access, vendor.refresh_token)
