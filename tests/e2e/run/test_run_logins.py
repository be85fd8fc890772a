"""The credentials that presets bring to `penstock run`, seen through curl."""

import fcntl
import json
import os
import stat
import threading

import pytest
from harness.runner import finish, own
from harness.services.agents import gemini_command, json_response
from harness.services.vendors import Anthropic, Google, OpenAi
from harness.support import PATIENCE, new_secret, wait_for

pytestmark = pytest.mark.private_network

CURL = "curl -so /dev/null -w '%{http_code}%header{penstock-reason} '"
ANTHROPIC = f"{CURL} https://api.anthropic.com/v1/models"
OPENAI = f"{CURL} https://api.openai.com/v1/models"
CHATGPT = f"{CURL} https://chatgpt.com/backend-api/wham/usage"
USERINFO = f"{CURL} https://www.googleapis.com/oauth2/v2/userinfo"
SIGN_IN = f"{CURL} -d a https://auth.openai.com/api/accounts/deviceauth/usercode"
UNAVAILABLE = "502credential_unavailable"


def outcomes(runner, *requests, **options):
    return runner.sh("; ".join(requests), **options).stdout.split()


def requests_to(vendor):
    return [request for site in vendor.sites.values() for request in site.requests]


@pytest.fixture
def claude(lab, runner):
    vendor = Anthropic(lab, runner)
    vendor.sign_in()
    return vendor


def test_the_variable_wins_over_the_login_and_both_over_the_commands_own_key(runner, claude):
    theirs = f"{ANTHROPIC} -H 'x-api-key: theirs' -H 'Authorization: Bearer theirs'"
    assert outcomes(runner, theirs) == ["200"]
    claude.use_key()
    runner.env["CLAUDE_CODE_OAUTH_TOKEN"] = new_secret()
    shown = outcomes(runner, theirs, "echo $ANTHROPIC_API_KEY $CLAUDE_CODE_OAUTH_TOKEN")
    assert shown == ["200", "penstock-placeholder"]
    assert [request.header("x-api-key") for request in requests_to(claude)] == [None, claude.key]
    assert claude.refreshes == 0


@pytest.mark.parametrize(
    "kind, preset, path, member, request_",
    [
        (Anthropic, "anthropic", "~/.claude.json", "primaryApiKey", ANTHROPIC),
        (OpenAi, "openai", "~/.codex/auth.json", "OPENAI_API_KEY", OPENAI),
    ],
    ids=["anthropic", "openai"],
)
def test_a_models_preset_finds_the_key_that_an_agent_saved(lab, runner, kind, preset, path, member, request_):
    vendor = kind(lab, runner)
    vendor.allow(preset=preset)
    vendor.key = new_secret()
    runner.write(path, json.dumps({member: vendor.key}))
    for flags in ([], ["--all-files"]):
        shown = runner.sh(f"{request_}; echo ${vendor.variable}; cat {path} || true", flags=flags).stdout
        assert shown.startswith("200 penstock-placeholder") and vendor.key not in shown


def test_a_key_in_googles_query_is_removed(lab, runner):
    google = Google(lab, runner)
    google.allow(preset="gemini")
    google.use_key()
    url = "https://generativelanguage.googleapis.com/v1beta/models?key=theirs&pageSize=1&%24key=a&access_token=b"
    assert outcomes(runner, f"{CURL} '{url}'") == ["200"]
    assert requests_to(google)[0].target == "/v1beta/models?pageSize=1"


@pytest.mark.parametrize("keys", [{}, {"credential": "key"}], ids=["own", "named"])
def test_no_other_account_can_be_reached_or_signed_in_to(lab, runner, keys):
    codex = OpenAi(lab, runner)
    codex.use_key()
    codex.allow(sections={"credentials": {"key": {"source": {"env": codex.variable}}}}, **keys)
    done = runner.sh(f"{OPENAI}; {CHATGPT} -H 'Authorization: Bearer theirs'; {SIGN_IN}")
    assert done.stdout.split() == ["200", UNAVAILABLE, UNAVAILABLE]
    assert "`credential: none`" in done.stderr and len(requests_to(codex)) == 1


def test_credential_none_brings_nothing_and_passes_any_key(lab, runner):
    codex = OpenAi(lab, runner)
    codex.sign_in()
    codex.allow(credential="none")
    theirs = [f"{request} -H 'Authorization: Bearer theirs'" for request in (OPENAI, CHATGPT, SIGN_IN)]
    assert outcomes(runner, *theirs, "test ! -e ~/.codex/auth.json") == ["401"] * 3
    assert [request.header("Authorization") for request in codex.refused] == ["Bearer theirs"] * 3


def test_serve_picks_up_nothing(lab, runner, claude):
    claude.use_key()
    env = {"HOME": str(runner.home), claude.variable: claude.key}
    proxy = lab.proxy({"preset": "claude-code", "addresses": ["127.0.0.0/8"]}, env=env)
    assert proxy.fetch(claude.sites["api.anthropic.com"], "GET", "/v1/models").status == 401
    assert not claude.refused[0].header("Authorization") and not claude.refused[0].header("x-api-key")


@pytest.mark.parametrize("is_damaged", [False, True])
def test_without_a_login_it_says_how_to_get_one(runner, claude, is_damaged):
    text = claude.login_file.read_text()[:-9] if is_damaged else "{}"
    claude.login_file.write_text(text)
    done = runner.sh(f"{ANTHROPIC} -H 'x-api-key: theirs'")
    assert done.stdout.split() == [UNAVAILABLE] and requests_to(claude) == []
    assert "set ANTHROPIC_API_KEY, or sign in by running `claude auth login`" in done.stderr.splitlines()[0]
    assert (f"{claude.login_file} is damaged" in done.stderr) == is_damaged
    assert claude.access not in done.stderr and claude.login_file.read_text() == text
    assert done.stderr.count("ANTHROPIC_API_KEY") == 1 and ":missing" not in done.stderr
    told = runner.run("curl", "-s", "https://api.anthropic.com/v1/models").stdout
    assert "set ANTHROPIC_API_KEY" in told and ":missing" not in told and str(claude.login_file) not in told


@pytest.mark.parametrize("flags", [[], ["--all-files"]], ids=["default", "all-files"])
def test_a_refresh_keeps_the_rest_of_the_file_and_shows_the_command_nothing(runner, claude, flags):
    claude.expire()
    claude.login_file.chmod(0o640)
    before = claude.saved()
    done = runner.sh(f"{ANTHROPIC}; cat ~/.claude/.cred*", flags=flags)
    assert done.stdout.startswith("200 ") and '"subscriptionType":"max"' in done.stdout
    assert not any(secret in done.stdout for secret in claude.secrets)
    assert claude.refreshes == 1 and claude.saved_tokens() == (claude.access, claude.refresh_token)
    assert claude.saved()["mcpOAuth"] == before["mcpOAuth"]
    assert claude.saved()["claudeAiOauth"].keys() == before["claudeAiOauth"].keys()
    assert stat.S_IMODE(claude.login_file.stat().st_mode) == 0o640
    assert list(runner.home.glob(".claude*")) == [claude.login_file.parent]
    assert list(claude.login_file.parent.iterdir()) == [claude.login_file]


def test_a_linked_login_in_a_directory_that_a_variable_names(runner, claude):
    claude.expire()
    link = runner.write("~/.work/note", "").with_name(".credentials.json")
    link.symlink_to(claude.login_file)
    runner.env["CLAUDE_CONFIG_DIR"] = str(link.parent)
    shown = runner.sh(f"{ANTHROPIC}; cat {link}; ! cat {claude.login_file}").stdout
    assert shown.startswith("200 ") and "penstock-placeholder" in shown
    assert link.is_symlink() and claude.saved_tokens() == (claude.access, claude.refresh_token)


def test_a_token_is_renewed_as_its_time_runs_out(runner, claude):
    claude.expire()
    claude.lifetime = 1
    claude.is_ours = lambda _request: True  # So that no 401 brings a renewal about.
    process = runner.launch("sh", "-c", f"until test -e enough; do {ANTHROPIC}; done")
    wait_for(lambda: claude.refreshes >= 2, "a second renewal")
    runner.write("enough", "")
    finish(process)
    assert claude.saved_tokens() == (claude.access, claude.refresh_token)


def test_a_token_that_the_api_refuses_is_refreshed(runner, claude):
    claude.access = None
    assert outcomes(runner, ANTHROPIC, ANTHROPIC) == ["401", "200"]
    assert claude.saved_tokens() == (claude.access, claude.refresh_token)


def test_a_change_outside_counts_at_once(runner, claude):
    process = runner.pause(f"{ANTHROPIC}; echo; read -r _; {ANTHROPIC}; echo; read -r _; {ANTHROPIC}")
    for change in (lambda: None, claude.sign_in):
        change()
        print(file=process.stdin, flush=True)
        assert process.stdout.readline().split() == ["200"]
    claude.login_file.unlink()
    done = finish(process)
    assert done.stdout.split() == [UNAVAILABLE] and "no longer holds a login" in done.stderr
    assert claude.refreshes == 0


def test_an_echoed_token_is_masked(runner, claude):
    claude.pages = lambda: {"/v1/models": claude.saved()["claudeAiOauth"]}
    shown = runner.sh("curl -s https://api.anthropic.com/v1/models").stdout
    assert "max" in shown and claude.access not in shown and claude.refresh_token not in shown


def test_a_refused_refresh_names_its_cause_and_loses_nothing(runner, claude):
    claude.expire()
    before = claude.saved()
    answer = {"error": "invalid_grant", "error_description": claude.refresh_token}
    claude.before_refresh = lambda: json_response(answer, "400 Bad Request")
    done = runner.sh(ANTHROPIC)
    assert done.stdout.split() == [UNAVAILABLE] and "400 (invalid_grant); sign in again" in done.stderr
    assert claude.refresh_token not in done.stderr and claude.saved() == before


def test_a_file_that_is_damaged_during_the_run_stays_as_it_is(runner, claude):
    process = runner.pause(ANTHROPIC)
    claude.login_file.write_text(text := claude.login_file.read_text()[:-9])
    done = finish(process)
    assert done.stdout.split() == [UNAVAILABLE] and f"{claude.login_file} is damaged" in done.stderr
    assert claude.login_file.read_text() == text


def test_no_token_is_spent_that_could_not_be_saved(lab, runner):
    codex = OpenAi(lab, runner)
    codex.expire()
    runner.write("~/.codex/auth.lock", "")
    codex.login_file.parent.chmod(0o555)
    done = runner.sh(CHATGPT)
    codex.login_file.parent.chmod(0o755)
    assert done.stdout.split() == [UNAVAILABLE] and f"cannot write {codex.login_file}" in done.stderr
    assert requests_to(codex) == []


def test_a_sign_in_during_a_refresh_wins(runner, claude):
    claude.expire()
    late = json_response({"access_token": new_secret(), "refresh_token": new_secret(), "expires_in": 3600})
    claude.before_refresh = lambda: claude.sign_in() or late
    assert outcomes(runner, ANTHROPIC) == ["200"]
    assert claude.saved_tokens() == (claude.access, claude.refresh_token)


def test_it_holds_claude_codes_locks_and_clears_an_abandoned_one(runner, claude):
    claude.expire()
    locks = [runner.home / f".claude{name}.lock" for name in ("/.oauth_refresh", "", "/.storage-write")]
    locks[1].mkdir()
    os.utime(own(locks[1]), (0, 0))
    held = []
    claude.before_refresh = lambda: held.extend(lock.is_dir() and lock.stat().st_mtime > 0 for lock in locks)
    assert outcomes(runner, ANTHROPIC) == ["200"]
    assert held == [True] * 3 and not any(lock.exists() for lock in locks)


def test_it_waits_for_codexs_lock_and_then_reads_again(lab, runner):
    codex = OpenAi(lab, runner)
    codex.expire()
    with runner.write("~/.codex/auth.lock", "").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = runner.launch("sh", "-c", CHATGPT)
        wait_for(lambda: lab.dns.lookups("chatgpt.com"), "the request")
        codex.sign_in()
    assert finish(process).stdout.split() == ["200"] and codex.refreshes == 0


def test_runs_at_the_same_time_share_one_refresh(runner, claude):
    claude.expire()
    processes = [runner.pause(ANTHROPIC) for _ in range(3)]
    for process in processes:
        print(file=process.stdin, flush=True)
    assert [finish(process).stdout.split() for process in processes] == [["200"]] * 3
    assert claude.refreshes == 1 and claude.refused == []


def test_a_refresh_outlives_the_command(runner, claude):
    claude.expire()
    asked, ended = threading.Event(), threading.Event()
    claude.before_refresh = lambda: asked.set() or not ended.wait(PATIENCE)
    process = runner.launch("sh", "-c", f"{ANTHROPIC} & read -r _")
    assert asked.wait(PATIENCE)
    print(file=process.stdin, flush=True)
    runner.audit.wait(1, host="api.anthropic.com", event="request")
    ended.set()
    finish(process)
    assert claude.refreshes == 1 and claude.saved_tokens() == (claude.access, claude.refresh_token)


def test_googles_refresh_needs_the_installed_cli(lab, runner):
    google = Google(lab, runner)
    google.expire()
    runner.env["PATH"] = "/usr/bin:/bin"
    assert "put `gemini` on PATH" in runner.sh(USERINFO).stderr
    runner.env["PATH"] += f":{gemini_command(runner).parent}"
    assert outcomes(runner, USERINFO) == ["200"]


@pytest.mark.parametrize("program, preset", [("claude", "claude-code"), ("codex", "codex"), ("gemini", "gemini-cli")])
def test_with_no_policy_file_an_agents_command_adds_its_preset(runner, program, preset):
    command = runner.write(program, "#!/bin/sh\necho $ANTHROPIC_API_KEY $OPENAI_API_KEY $GEMINI_API_KEY\n", 0o755)
    runner.env[{"claude": Anthropic, "codex": OpenAi, "gemini": Google}[program].variable] = new_secret()
    assert "added" not in runner.run(command).stderr
    del runner.env["PENSTOCK_POLICY"]
    for flags in ([], ["--preset", "pypi"]):
        done = runner.run(command, flags=flags)
        assert f"added the {preset} preset" in done.stderr and done.stdout == "penstock-placeholder\n"
    assert "added" not in runner.run(command, flags=["--allow", f"{{preset: {preset}, credential: none}}"]).stderr


def test_telemetry_is_refused_and_recorded_but_never_suggested(runner, claude):
    urls = ["api.anthropic.com/api/event_logging/v2/batch", "ab.chatgpt.com/otlp/v1/metrics", "play.googleapis.com/log"]
    requests = [f"{CURL} -d a https://{url}" for url in urls]
    done = runner.sh("; ".join([*requests, f"{CURL} https://play.googleapis.com/other"]))
    assert "agent's telemetry (3 requests)" in done.stderr and "refused 1 request " in done.stderr
    assert done.stderr.count("to allow") == 1 and len(runner.audit.find(decision="deny")) == 4
    suggested = runner.outside(f"{runner.binary} audit suggest --refused {runner.audit.path}").stdout
    assert suggested.count("host:") == 1 and "/other" in suggested

    assert outcomes(runner, *requests, ANTHROPIC, flags=["--learn", "new.yaml"]) == ["403denied_by_rule"] * 3 + ["200"]
    learnt = (runner.project / "new.yaml").read_text()
    assert "preset: anthropic" in learnt and "host:" not in learnt


def test_a_rule_of_the_users_allows_telemetry_under_learn_too(runner, claude):
    claude.allow(claude.sites["api.anthropic.com"].rule(paths=["/api/event_logging/**"]))
    request = f"{CURL} -d a https://api.anthropic.com/api/event_logging/v2/batch"
    for flags in ([], ["--learn", "new.yaml"]):
        assert outcomes(runner, request, flags=flags) == ["401"]
    assert len(claude.refused) == 2
