"""`enforce: false` and `run --learn`."""

import json

import pytest
from harness.protocols.tunnels import RawServer, Squid
from harness.services.registries import serve_a_package
from harness.support import PENSTOCK, masked
from protocols.test_git import seeded_server


def lax(*rules, **keys):
    return {"default": {"enforce": False, "allow": list(rules), **keys}}


def test_what_no_rule_matches_passes_with_no_credential_and_all_else_holds(lab, upstream):
    inner = lab.upstream("inner.test")
    tools = lax(upstream.rule(paths="/mine", credential="key"), deny="api.test/never", limits={"requests": "3/h"})
    proxy = lab.proxy(tools=tools, credentials={"key": {"source": {"env": "API_KEY"}}})
    assert proxy.fetch(upstream, "GET", "/never").outcome == "denied_by_rule"
    assert proxy.fetch(inner).outcome == "address_not_allowed" and not inner.connections

    assert proxy.fetch(upstream, "GET", "/other", {"X-Leak": lab.secret}).status == 200
    assert upstream.only_request.header("Authorization") is None
    assert upstream.only_request.header("X-Leak") == masked(lab.secret)
    record = proxy.audit.one(path="/other")
    assert (record["decision"], record["reason"], record.get("rule")) == ("would_deny", "path_not_allowed", None)

    assert proxy.fetch(upstream, "GET", "/mine").status == 200
    assert proxy.audit.one(path="/mine")["decision"] == "allow"
    assert proxy.fetch(upstream, "GET", "/other").outcome == "rate_limited"


def test_other_protocols_get_a_tunnel_unless_it_would_hide_them_from_a_deny_rule(lab):
    squid, site = Squid(lab, "me:password"), lab.upstream("inner.test")
    raw, guarded = RawServer(lab, site.host), RawServer(lab, site.host)
    parent = {"url": squid.url, "auth": {"env": "LOGIN"}, "resolve": "parent"}
    tools = lax(deny=f"DELETE {guarded.authority}")
    proxy = lab.proxy(tools=tools, upstream={"proxy": parent}, env={"LOGIN": "me:password"})
    assert proxy.fetch(site).status == 200
    assert proxy.audit.one(port=site.port, event="request")["decision"] == "would_deny"

    client = proxy.tunnel(raw)
    client.send(b"SSH-2.0-x\r\n\r\n")
    assert raw.accept().read(9) == b"SSH-2.0-x"
    client = proxy.tunnel(guarded)
    client.send(b"SSH-2.0-x\r\n\r\n")
    assert client.drain() == b"" and not guarded.was_dialled()
    proxy.stop()
    record = proxy.audit.one(port=raw.port)
    assert (record["event"], record["scheme"], record["decision"]) == ("tunnel", "tcp", "would_deny")


@pytest.mark.parametrize(
    "url, decision, reason",
    [
        ("https://new.test/", "would_deny", "host_not_allowed"),
        ("https://10.0.0.1/a", "would_deny", "method_not_allowed"),
        ("https://10.0.0.1:22/", "deny", "address_not_allowed"),
        ("https://10.0.0.2/", "deny", "address_not_allowed"),
        ("https://169.254.169.254/", "deny", "address_not_allowed"),
    ],
)
def test_explain_and_check_say_so(lab, url, decision, reason):
    (lab.directory / "p.json").write_text(json.dumps({"version": 1, "tools": lax("GET 10.0.0.1")}))
    done = lab.run(PENSTOCK, "explain", "--policy", "p.json", "--json", "POST", url, check=False)
    answer = json.loads(done.stdout)
    assert (answer["decision"], answer["reason"], done.returncode) == (decision, reason, int(decision == "deny"))
    checked = lab.run(PENSTOCK, "check", "--policy", "p.json")
    assert "egress is open" in checked.stdout + checked.stderr


def test_learn_a_clone_and_an_install(lab, runner):
    git, registry = seeded_server(lab), lab.upstream("registry.test")
    serve_a_package(registry, runner.write("mine/package.json", json.dumps({"name": "demo", "version": "1.0.0"})))
    login = f"//{registry.authority}/:_authToken=none"
    runner.write("~/.npmrc", f"registry={registry.url()}\n{login}\nupdate-notifier=false\nfetch-retries=0\n")
    npm = "npm --globalconfig none"

    def work(place, **options):
        script = f"git clone -q {git.url} {place}; {npm} install demo --prefix {place} --cache {place}/cache"
        done = runner.sh(script, **options)
        assert (runner.project / place / "data").exists() and (runner.project / place / "node_modules/demo").exists()
        return done

    # These rules match nothing. They only say that the hosts may be on loopback.
    runner.allow(git.upstream.rule(paths="/none"), registry.rule(paths="/none"))
    assert "egress is open" in work("first", flags=["--learn", "learnt.yaml"]).stderr
    assert {record["decision"] for record in runner.audit.find()} == {"would_deny"}

    learnt = (runner.project / "learnt.yaml").read_text()
    assert "preset: npm" in learnt and "write access" not in learnt
    settings = json.loads((runner.project / "rules/policy.json").read_text())["upstream"]
    runner.env["PENSTOCK_POLICY"] = str(runner.write("rules/p.yaml", f"{learnt}upstream: {json.dumps(settings)}\n"))
    work("second")
    assert {record["decision"] for record in runner.audit.find()} == {"allow"}
    runner.write("mine/package.json", json.dumps({"name": "demo", "version": "2.0.0"}))
    for command in (f"cd mine; {npm} publish --{login}", "git -C second push origin main:other"):
        done = runner.sh(command, check=False)
        assert done.returncode != 0 and runner.audit.find(decision="deny"), done.stderr
    assert all(request.method != "PUT" for request in registry.requests)


def test_the_file_is_neither_overwritten_nor_the_commands_to_write(lab, runner, upstream):
    runner.write("kept.yaml", "mine")
    done = runner.run("touch", "ran", flags=["--learn", "kept.yaml"], check=False)
    assert done.returncode == 125 and "never overwrites" in done.stderr
    assert (runner.project / "kept.yaml").read_text() == "mine" and not (runner.project / "ran").exists()

    runner.allow(upstream.rule())
    runner.run("curl", "-fsS", upstream.url("/earlier"), flags=["--audit", "log"])
    script = f"curl -fsS {upstream.url('/now')}; echo x > new.yaml || mv new.yaml moved || exit 3"
    assert runner.sh(script, flags=["--learn", "new.yaml", "--audit", "log"], check=False).returncode == 3
    learnt = (runner.project / "new.yaml").read_text()
    assert "/now" in learnt and "/earlier" not in learnt
