"""Teams' files: what they may hold, and what happens when one breaks."""

import json
import os

import pytest
from harness.admin import SOCKET, Admin
from harness.operations import METRICS, samples
from harness.proxy import basic
from harness.runner import finish
from harness.support import PENSTOCK, new_secret, wait_for

INCLUDE = [{"path": f"teams/{team}.yaml", "tools": f"{team}-*"} for team in "ab"]
ADDRESS = {"a": "127.0.0.7", "b": "127.0.0.8"}
CREDENTIALS = {
    "key-a": {"source": {"env": "API_KEY"}, "tools": "a-*", "plaintext": True, "hosts": "api.test"},
    "own": {"source": {"env": "API_KEY"}},
}


def write(lab, team, content):
    (lab.directory / "teams").mkdir(exist_ok=True)
    (lab.directory / "draft").write_text(content if isinstance(content, str) else json.dumps(content))
    (lab.directory / "draft").replace(lab.directory / "teams" / f"{team}.yaml")


def team_file(team, *rules, **keys):
    return {"tools": {f"{team}-ci": {"allow": list(rules), "match": {"source": ADDRESS[team]}} | keys}}


def serve(lab, **sections):
    defaults = {"tools": {}, "include": INCLUDE, "credentials": CREDENTIALS, "server": {"admin": SOCKET, **METRICS}}
    return lab.proxy(**defaults | sections)


def outcome(proxy, site, team, path="/", headers=None):
    return proxy.absolute(site, source=ADDRESS[team]).request("GET", path, headers).outcome


def reload(proxy):
    assert Admin(proxy).call("POST", "/v1/reload").status == 200


def check(lab, **sections):
    policy = {"version": 1, "include": INCLUDE, "credentials": CREDENTIALS} | sections
    (lab.directory / "root.json").write_text(json.dumps(policy))
    return lab.run(PENSTOCK, "check", "--policy", "root.json", check=False)


def test_a_broken_file_keeps_its_last_good_rules_and_blocks_nobody_even_across_a_restart(lab, site):
    write(lab, "a", team_file("a", site.rule(credential="key-a")))
    write(lab, "b", team_file("b"))
    proxy = serve(lab)
    write(lab, "a", "tools: [")
    write(lab, "b", team_file("b", site.rule()))
    wait_for(lambda: outcome(proxy, site, "b") == 200, "team b's change")
    assert outcome(proxy, site, "a") == 200 and site.requests[-1].header("Authorization") == f"Bearer {lab.secret}"
    assert samples(proxy)["broken_includes"] == 1
    wait_for(lambda: "a.yaml keeps its last good rules" in proxy.stderr, "the warning")
    proxy.stop()

    proxy = serve(lab)
    assert outcome(proxy, site, "a") == 200
    write(lab, "a", team_file("a"))
    wait_for(lambda: outcome(proxy, site, "a") == "host_not_allowed", "the repair")
    assert samples(proxy)["broken_includes"] == 0


def test_a_team_whose_file_is_broken_still_gets_grants(lab):
    write(lab, "a", team_file("a"))
    write(lab, "b", team_file("b"))
    proxy = serve(lab)
    write(lab, "a", "tools: [")
    create = [PENSTOCK, "grant", "create", "--policy", proxy.policy_file, "--tool"]
    assert "http://a-ci:" in lab.run(*create, "a-ci").stdout
    assert "has no tool 'a-other'" in lab.run(*create, "a-other", check=False).stderr


def test_a_file_that_was_never_good_is_left_out(lab, site):
    write(lab, "b", team_file("b", site.rule()))
    proxy = serve(lab)
    assert (outcome(proxy, site, "a"), outcome(proxy, site, "b")) == ("proxy_auth_required", 200)
    assert "a.yaml is left out" in proxy.audit.one(event="reload", action="refuse")["message"]


def test_a_missing_secret_stops_only_its_teams_change(lab, site):
    token = new_secret()
    write(lab, "b", team_file("b"))
    (lab.directory / "teams" / "a.token").write_text(token)
    write(lab, "a", team_file("a", site.rule(paths="/old"), match={"token": {"file": "a.token"}}))
    proxy = serve(lab, credentials={"later": {"source": {"file": "absent"}, "tools": "a-*"}})
    (lab.directory / "teams" / "a.token").unlink()
    write(lab, "a", team_file("a", site.rule(credential="later"), match={"token": {"file": "a.token"}}))
    write(lab, "b", team_file("b", site.rule()))
    reload(proxy)
    login = {"Proxy-Authorization": basic("a-ci", token)}
    assert [outcome(proxy, site, "a", path, login) for path in ("/old", "/new")] == [200, "path_not_allowed"]
    assert outcome(proxy, site, "b") == 200


def test_clients_stay_with_the_team_that_had_them(lab, site):
    write(lab, "a", team_file("a"))
    write(lab, "b", team_file("b", site.rule(), match={"source": "127.0.0.8/30"}))
    proxy = serve(lab)
    write(lab, "a", team_file("a", match={"source": ADDRESS["b"]}))
    reload(proxy)
    assert outcome(proxy, site, "b") == 200
    assert proxy.audit.one(status=200)["tool"] == "b-ci"


@pytest.mark.parametrize("name", ["b.token", "link"])
def test_a_token_stays_with_the_team_that_had_it(lab, site, name):
    token = new_secret()
    write(lab, "a", team_file("a"))
    (lab.directory / "teams" / "b.token").write_text(token)
    (lab.directory / "teams" / "link").symlink_to("b.token")
    write(lab, "b", team_file("b", site.rule(), match={"token": {"file": "b.token"}}))
    proxy = serve(lab)
    write(lab, "a", team_file("a", site.rule(), match={"token": {"file": name}}))
    reload(proxy)
    logins = [{"Proxy-Authorization": basic(f"{team}-ci", token)} for team in "ab"]
    assert [outcome(proxy, site, "a", headers=login) for login in logins] == ["proxy_auth_required", 200]

    assert "b.yaml names this token too" in check(lab).stderr
    printed = lab.run(PENSTOCK, "env", "--policy", "root.json", "--tool", "a-ci", check=False)
    assert token not in printed.stdout
    assert token in lab.run(PENSTOCK, "env", "--policy", "root.json", "--tool", "b-ci").stdout


def test_a_refused_claim_holds_up_no_other_team(lab, site):
    write(lab, "a", team_file("a"))
    write(lab, "b", team_file("b"))
    proxy = serve(lab)
    write(lab, "b", team_file("b", match={"source": "127.0.0.0/8"}))
    write(lab, "a", team_file("a", site.rule(), match={"source": [ADDRESS["a"], "127.0.0.20"]}))
    reload(proxy)
    assert outcome(proxy, site, "a") == 200


def test_a_teams_token_masks_nothing_in_anothers_traffic(lab, site):
    write(lab, "a", team_file("a", site.rule()))
    (lab.directory / "teams" / "b.token").write_text("acme/application-one")
    write(lab, "b", team_file("b", match={"token": {"file": "b.token"}}))
    assert outcome(serve(lab), site, "a", "/acme/application-one") == 200
    assert site.only_request.target == "/acme/application-one"


@pytest.mark.parametrize(
    "content, root, complaint",
    [
        ({"tools": {"a-x": {}}}, {}, "not this file's to define"),
        ({"tools": {"default": {}}}, {}, "not this file's to define"),
        ({"tools": {}, "credentials": {}}, {}, "holds only tools and their tests"),
        ({"tools": {}, "tests": {"request": "GET a.test", "expect": "deny", "tool": "a-ci"}}, {}, "unknown tool"),
        (team_file("b", {"host": "api.test", "credential": "key-a"}), {}, "may not use the credential"),
        (team_file("b", {"host": "api.test", "credential": "own"}), {}, "may not use the credential"),
        (team_file("b", match={"source": "127.0.0.0/8"}), {}, "overlaps a match in"),
        (team_file("b", match={"uid": 1000}), {}, "overlaps a match in"),
        (team_file("b"), {"tools": {"default": {}}}, "would take clients from the tool 'default'"),
        (team_file("b"), {"tools": {"x": {"match": {"source": "127.0.0.8/30"}}}}, "from a tool of the root"),
        (team_file("b"), {"include": [INCLUDE[1] | {"sources": "10.0.0.0/8"}]}, "outside this file's 'sources'"),
        (team_file("b", match={"token": {"env": "API_KEY"}}), {}, "one of the root policy's secrets"),
        (team_file("b", match={"token": {"file": "../ca.key"}}), {}, "outside the included file's directory"),
        (team_file("b", match={"program": "git"}), {}, "not for an included file"),
        (team_file("b", files={"writable": "~"}), {}, "not for an included file"),
        (team_file("b", "10.0.0.5:6379"), {"server": {"store": "redis://store.test"}}, "the proxy's store"),
        (team_file("b"), {"include": [*INCLUDE, {"path": "c", "tools": "a-b-*"}]}, "could fit both"),
        (team_file("b", enforce=False), {"server": {"store": "redis://store.test"}}, "the proxy's store"),
        (team_file("b", {"host": "a.test", "redaction": {"requests": "log"}}), {}, "cannot weaken 'redaction'"),
        (team_file("b", match={"token": {"file": "pipe"}}), {}, "not a regular file"),
        (team_file("b"), {"ceiling": {"limits": {"tokens": "1M/day"}}}, "count only calls"),
        (team_file("b"), {"tools": {"b-own": {}}}, "belongs to the file"),
    ],
)
def test_what_a_file_cannot_do(lab, content, root, complaint):
    write(lab, "a", team_file("a"))
    write(lab, "b", content)
    os.mkfifo(lab.directory / "teams" / "pipe")
    done = check(lab, **root)
    assert done.returncode == 2 and complaint in done.stderr, done.stderr


@pytest.mark.parametrize("preset", ["claude-code", "gemini-cli"])
def test_an_agents_preset_works_and_keeps_the_roots_redaction(lab, preset):
    block = {"redaction": {"requests": "block"}}
    write(lab, "a", team_file("a", {"preset": preset}))
    assert check(lab, include=INCLUDE[0], **block).returncode == 0
    write(lab, "strict", team_file("a", {"preset": preset} | block))
    strict = json.loads((lab.directory / "root.json").read_text().replace("teams/a.yaml", "teams/strict.yaml"))
    (lab.directory / "strict.json").write_text(json.dumps(strict))
    changes = json.loads(lab.run(PENSTOCK, "diff", "--json", "strict.json", "root.json", check=False).stdout)["changes"]
    assert [change["kind"] for change in changes] == ["unsure"]  # Only the included file's name differs.


def test_the_root_can_give_a_team_some_of_the_default_tools_clients(lab, site):
    write(lab, "a", team_file("a", site.rule()))
    proxy = serve(lab, tools={"default": {}}, include=INCLUDE[0] | {"sources": "127.0.0.4/30"})
    assert (outcome(proxy, site, "a"), outcome(proxy, site, "b")) == (200, "host_not_allowed")
    assert proxy.absolute(site, source="127.0.0.6").request().outcome == "proxy_auth_required"


def test_check_warns_of_a_key_that_a_team_could_send_anywhere(lab):
    write(lab, "a", team_file("a", {"host": "a.test", "credential": "key"}))
    done = check(lab, include=INCLUDE[0], credentials={"key": {"source": {"env": "API_KEY"}, "tools": "a-*"}})
    assert "an included file can send it to any host" in done.stderr


def test_tests_name_a_branch_an_mcp_tool_and_a_model(lab):
    rules = [
        {"host": "git.test", "git": {"repos": "acme/app", "push": "agent/*"}},
        {"host": "mcp.test", "mcp": {"tools": "get_*"}},
        {"host": "model.test", "model": {"names": "small-*"}},
    ]
    cases = [
        ("git.test/acme/app.git", "branch", "agent/fix", "main"),
        ("mcp.test/mcp", "mcp_tool", "get_issue", "delete_issue"),
        ("model.test/v1/messages", "model", "small-1", "large-1"),
    ]
    tests = [{"request": f"POST {url}", key: name, "expect": "allow"} for url, key, *names in cases for name in names]
    write(lab, "a", team_file("a", *rules) | {"tests": tests})
    done = check(lab, include=INCLUDE[0])
    assert done.returncode == 1 and "3 of 6 tests passed" in done.stdout
    assert all(f"({refused})" in done.stdout for *_, refused in cases)


def test_diff_shows_a_teams_key_going_to_a_new_host(lab):
    root = {"version": 1, "include": INCLUDE[0], "credentials": {"key": {"source": {"env": "K"}, "tools": "a-*"}}}
    for name, host in ("old", "a.test"), ("new", "b.test"):
        (lab.directory / name / "teams").mkdir(parents=True)
        (lab.directory / name / "p.json").write_text(json.dumps(root))
        team = team_file("a", {"host": host, "credential": "key"})
        (lab.directory / name / "teams/a.yaml").write_text(json.dumps(team))
    done = lab.run(PENSTOCK, "diff", "--json", "old/p.json", "new/p.json", check=False)
    changes = [(each["kind"], each["tool"], each["example"]) for each in json.loads(done.stdout)["changes"]]
    assert done.returncode == 1 and changes == [
        ("allowed", "a-ci", "GET https://b.test/"),
        ("credentialed", "a-ci", "GET https://b.test/"),
        ("denied", "a-ci", "GET https://a.test/"),
    ]
    assert lab.run(PENSTOCK, "diff", "old/p.json", "old/p.json").stdout == "Nothing is widened.\n"
    (lab.directory / "new/teams/a.yaml").unlink()
    assert lab.run(PENSTOCK, "diff", "old/p.json", "new/p.json", check=False).returncode == 2


def test_a_runs_command_cannot_edit_an_included_file(runner):
    runner.write("team.yaml", "tools: {a-ci: {}}")
    runner.write("root.yaml", "{version: 1, include: {path: team.yaml, tools: a-*}}")
    script = "echo started; echo x >> team.yaml || mv team.yaml other"
    done = finish(runner.start(runner.binary, "run", "--policy", "root.yaml", "--", "sh", "-c", script), check=False)
    assert done.stdout == "started\n" and done.returncode != 0, done.stderr
