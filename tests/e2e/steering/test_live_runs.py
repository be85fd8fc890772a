"""Steering a `run`, and what it leaves to read."""

import json
import os
import signal

import pytest
from harness.runner import finish
from harness.support import wait_for


@pytest.fixture
def penstock(runner):
    return lambda *arguments, check=True: finish(runner.start(runner.binary, *arguments), check)


def fetcher(runner, site, **options):
    """A run that fetches a path for each line that it is sent. Returns it and a function that gives the status."""
    curl = f"curl -so /dev/null -w '%{{http_code}}\\n' {site.url('')}$path"
    process = runner.launch("sh", "-c", f"echo; while read -r path; do {curl}; done", **options)
    assert process.stdout.readline() == "\n", finish(process, check=False).stderr

    def fetch(path="/", wait=True):
        print(path, file=process.stdin, flush=True)
        return wait and int(process.stdout.readline())

    return process, fetch


def test_allow_takes_effect_on_the_next_request(runner, penstock, upstream):
    process, fetch = fetcher(runner, upstream)
    assert fetch() == 403
    penstock("allow", json.dumps(upstream.rule()))
    assert fetch() == 200
    penstock("allow", "preset: pypi")
    assert "start it again with --preset" in penstock("allow", "preset:", "anthropic", check=False).stderr
    assert "penstock: reached api.test (1)\n" in finish(process).stderr
    assert runner.audit.one(event="rule", rule="added[1]")["grant"] == runner.audit.one(decision="allow")["grant"]


def test_with_two_runs_one_must_be_named(runner, penstock, upstream):
    (first, fetch_first), (_, fetch_second) = fetcher(runner, upstream), fetcher(runner, upstream)
    (chosen,) = [run["id"] for run in json.loads(penstock("runs", "--json").stdout)["runs"] if run["pid"] == first.pid]
    assert chosen in penstock("allow", "example.com", check=False).stderr
    penstock("allow", "--run", chosen, json.dumps(upstream.rule()))
    assert (fetch_first(), fetch_second()) == (200, 403)


def test_the_command_cannot_allow_itself(runner):
    done = runner.sh("./penstock allow example.com || ./penstock allow --save example.com", check=False)
    assert done.returncode == 2 and runner.audit.find(event="rule") == []


def test_save_makes_a_policy_that_keeps_what_the_built_in_one_allowed(runner, penstock):
    del runner.env["PENSTOCK_POLICY"]
    process = runner.pause("true")
    assert "saved it in" in penstock("allow", "--save", "GET", "docs.test").stdout
    finish(process)
    penstock("allow", "--save", "example.com")
    penstock("check")
    for url in ("https://docs.test/", "https://example.com/", "https://pypi.org/simple/pip/"):
        assert "policy.yaml" in penstock("explain", "GET", url).stdout


def test_a_saved_policy_stays_read_only_to_the_command(runner, penstock):
    process = runner.pause("echo >> rules/policy.json")
    penstock("allow", "--save", "example.com")
    assert "Read-only" in finish(process, check=False).stderr


def test_run_reloads_its_policy_and_keeps_its_flags(runner, upstream):
    process, fetch = fetcher(runner, upstream, flags=["--allow", json.dumps(upstream.rule(paths="/flag"))])
    runner.allow(upstream.rule(paths="/file"))
    runner.audit.one(event="reload", action="apply")
    wait_for(lambda: fetch("/file") == 200, "the new rule")
    assert fetch("/flag") == 200 and "reloaded" in finish(process).stderr


@pytest.mark.parametrize(
    "sections, cause",
    [
        ({"credentials": {"key": {"source": {"env": "API_KEY"}}}}, "was not kept from the command"),
        ({"tools": {"default": {"files": {"hide": "notes"}}}}, "`files` cannot change"),
        ({"tools": {"default": {"allow": [{"preset": "openai"}]}}}, "only as it starts"),
        ({"tools": {"default": {"alow": []}}}, "did you mean"),
    ],
)
def test_a_reload_that_the_sandbox_cannot_follow_is_refused_at_once(runner, upstream, sections, cause):
    runner.allow(upstream.rule())
    process, fetch = fetcher(runner, upstream)
    runner.allow(**sections)
    said = next(line for line in process.stderr if "reload refused" in line)
    assert cause in said and fetch() == 200


def test_a_reload_keeps_the_key_of_a_models_preset(lab, runner):
    runner.env["OPENAI_API_KEY"] = lab.secret
    runner.allow({"preset": "openai"})
    process = runner.pause("true")
    runner.allow({"preset": "openai"}, "example.com")
    assert runner.audit.one(event="reload")["action"] == "apply"
    finish(process)


def test_run_ask(runner, penstock, upstream):
    runner.allow(upstream.rule(paths="/known"))
    process, fetch = fetcher(runner, upstream, flags=["--ask"])
    fetch("/new", wait=False)
    (question,) = wait_for(
        lambda: json.loads(penstock("approvals", "list", "--json").stdout)["approvals"], "a question"
    )
    penstock("approvals", "approve", question["id"], "--scope", "run", "--width", "host")
    assert process.stdout.readline() == "200\n" and fetch("/other") == 200


@pytest.mark.parametrize("flags", [[], ["--audit", "shared.jsonl"]])
def test_audit_reads_the_newest_run(runner, penstock, upstream, flags):
    assert "no runs yet" in penstock("audit", "show", check=False).stderr
    runner.allow(upstream.rule())
    runner.run("curl", "-s", upstream.url("/older"), flags=flags)
    _, fetch = fetcher(runner, upstream, flags=flags)
    follower = runner.start(runner.binary, "audit", "show", "-f")
    fetch("/newer")
    assert next(line for line in follower.stdout if "/older" in line or "/newer" in line).endswith("/newer\n")
    os.kill(follower.pid, signal.SIGINT)
    assert json.loads(penstock("audit", "summary", "--json").stdout)["exchanges"] == 1


def test_the_receipt_names_a_push(lab, runner):
    server = lab.git_server()
    runner.allow(server.upstream.rule(git={"repos": "repo", "push": "agent/*"}))
    commit = "git -c user.name=a -c user.email=a@b.test commit -qm first --allow-empty"
    done = runner.sh(f"git init -q app; cd app; {commit}; git push -q {server.url} HEAD:refs/heads/agent/x")
    assert "penstock: sent a push to git.test/repo: refs/heads/agent/x\n" in done.stderr


@pytest.mark.parametrize("place, is_exposed", [("policy.json", True), ("~/.config/penstock/policy.yaml", False)])
def test_a_policy_that_is_replaced_within_the_commands_reach_waits_for_its_user(
    runner, penstock, upstream, place, is_exposed
):
    policy = runner.write(place, (runner.project / "rules/policy.json").read_text())
    runner.allow(upstream.rule())
    _, fetch = fetcher(runner, upstream, flags=["--policy", policy])
    runner.outside(f"cp rules/policy.json {policy}.new; mv {policy}.new {policy}")
    assert runner.audit.one(event="reload")["action"] == ("refuse" if is_exposed else "apply")
    assert not is_exposed or fetch() == 403
    penstock("runs", "reload")
    assert fetch() == 200


def test_a_named_policy_leaves_other_runs_alone(runner, penstock):
    other = runner.write("other.yaml", "version: 1\ntools: {default: {allow: []}}\n")
    runner.pause("true")
    penstock("allow", "--policy", other, "--save", "example.com")
    assert "example.com" in other.read_text() and runner.audit.find(event="rule") == []
