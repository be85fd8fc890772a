"""Grants that are narrowed, extended and frozen."""

import json

import pytest
from harness.admin import granting_proxy, login
from harness.operations import METRICS, samples
from harness.services.store import Redis
from harness.support import PENSTOCK, wait_for
from protocols.test_git_rules import PUSH, commands


def outcome(proxy, site, grant, path="/", method="GET"):
    return proxy.absolute(site).request(method, path, login(grant)).outcome


def patch(admin, grant, **terms):
    return admin.call("PATCH", f"/v1/grants/{grant['id']}", terms)


def test_a_scope_only_narrows_and_only_its_own_grant(lab, site):
    proxy, admin = granting_proxy(lab, site.rule(methods="GET"))
    create = [PENSTOCK, "grant", "create", "--json", "--policy", proxy.policy_file, "--tool", "task"]
    terms = ["--allow", f"GET,PUT {site.authority}/a/**", "--deny", "{host: '*', paths: /a/b}"]
    narrow = json.loads(lab.run(*create, *terms, "--limit", "requests: 2/h").stdout)
    assert [outcome(proxy, site, narrow, path) for path in ("/a", "/b", "/a/b")] == [
        200,
        "path_not_allowed",
        "denied_by_rule",
    ]
    assert outcome(proxy, site, narrow, "/a", "PUT") == "method_not_allowed"
    assert [outcome(proxy, site, narrow, "/a") for _ in range(2)] == [200, "rate_limited"]
    assert outcome(proxy, site, admin.create(limits={"requests": "2/h"}), "/b") == 200
    assert outcome(proxy, site, admin.create(allow=[])) == "host_not_allowed"
    assert admin.list()[0]["deny"] == [{"host": "*", "paths": "/a/b"}]
    assert admin.call("GET", f"/v1/limits/{narrow['id']}").json()["limits"][0]["left"] == 0


@pytest.mark.parametrize(
    "rule", [{"host": "a.test", "credential": "key"}, {"host": "a.test", "addresses": "10.0.0.0/8"}, "GTE a.test"]
)
def test_a_scope_that_would_widen_or_is_mistyped_is_refused(lab, rule):
    _, admin = granting_proxy(lab)
    assert admin.call("POST", "/v1/grants", {"tool": "task", "allow": [rule]}).status == 400
    assert admin.list() == []


def test_a_scope_narrows_a_tools_git_rule_and_cannot_widen_it(lab, site):
    proxy, admin = granting_proxy(lab, site.rule(git={"repos": "*", "push": "agent/*"}))
    git = {"repos": "repo", "push": ["agent/42", "main"]}
    grant = admin.create(allow={"host": site.authority, "git": git})
    headers = login(grant) | {"Content-Type": "application/x-git-receive-pack-request"}
    for branch in "agent/42", "agent/43", "main":
        proxy.absolute(site).request("POST", PUSH, headers, commands(f"refs/heads/{branch}"))
    assert b"agent/42" in site.only_request.body
    proxy.audit.wait(2, reason="operation_not_allowed")


def test_a_freeze_cuts_and_refuses_until_a_thaw_and_keeps_the_labels(lab, upstream):
    proxy, admin = granting_proxy(lab, upstream.rule())
    grant = admin.create(labels={"task": "42"})
    command = [PENSTOCK, "--policy", proxy.policy_file, "grant"]
    release = upstream.hold()
    client = proxy.tunnel(upstream, login(grant))
    client.send(f"GET / HTTP/1.1\r\nHost: {upstream.authority}\r\n\r\n".encode())
    wait_for(lambda: upstream.requests, "the request")
    assert "is frozen" in lab.run(*command, "freeze", grant["id"]).stdout
    assert client.read_response("GET").outcome == "grant_frozen"
    assert proxy.connect(upstream.authority, login(grant))[1].outcome == "grant_frozen"
    proxy.audit.wait(2, reason="grant_frozen", labels={"task": "42"})
    release.set()
    lab.run(*command, "thaw", grant["id"])
    assert proxy.tunnel(upstream, login(grant)).request().status == 200
    lab.run(*command, "extend", grant["id"], "--ttl", "2h")
    assert admin.list()[0]["expires_at"] > grant["expires_at"]
    assert [each["action"] for each in proxy.audit.wait(4, event="grant")] == ["create", "freeze", "thaw", "extend"]
    admin.revoke(grant)
    assert lab.run(*command, "thaw", grant["id"], check=False).returncode == 1


def test_refusals_freeze_a_grant_and_raise_an_alert(lab, site):
    receiver = lab.upstream("hooks.test")
    server = METRICS | {"webhook": {"url": receiver.url(), "events": "freeze"}}
    proxy, admin = granting_proxy(lab, site.rule(methods="GET"), server=server, freeze_after={"refusals": "3/min"})
    grant, other = admin.create(), admin.create(limits={"requests": "1/h"})
    assert [outcome(proxy, site, other) for _ in range(5)] == [200] + ["rate_limited"] * 4
    assert {outcome(proxy, site, grant, method="PUT") for _ in range(3)} == {"method_not_allowed"}
    wait_for(lambda: receiver.requests and receiver.requests[0].body, "the alert")
    assert receiver.only_request.json()["grant"] == grant["id"]
    assert outcome(proxy, site, grant) == "grant_frozen"
    assert samples(proxy)["frozen_grants"] == 1


@pytest.mark.private_network
def test_a_sandbox_is_told_that_its_grant_has_ended(lab):
    upstream = lab.upstream(port=443)
    proxy, admin = granting_proxy(lab, upstream.rule())
    revoked, brief = admin.create(), admin.create(ttl="1ms")
    admin.revoke(revoked)
    for grant, words in (revoked, "grant was revoked"), (brief, "grant has expired"):
        assert words in lab.curl(proxy, upstream.url(), login=f"task:{grant['token']}").stdout
    assert upstream.connections == []


def test_replicas_share_a_scope_a_freeze_and_an_extension(lab, site):
    redis = Redis(lab).start()
    task = {"allow": [site.rule()], "grant_only": True, "freeze_after": {"refusals": "2/min"}}
    first, second = (redis.replica({"task": task}) for _ in range(2))
    grant = first.admin.create(allow=f"GET {site.authority}", labels={"task": "a b"})
    assert outcome(second, site, grant) == 200
    assert {outcome(second, site, grant, method="PUT") for _ in range(2)} == {"method_not_allowed"}
    wait_for(lambda: outcome(first, site, grant) == "grant_frozen", "the freeze to spread")
    thawed = patch(first.admin, grant, frozen=False, ttl="3h").json()
    assert second.admin.list() == [thawed] and thawed["expires_at"] > grant["expires_at"]
    assert (thawed["labels"], thawed["frozen"]) == ({"task": "a b"}, False)
    assert (outcome(second, site, grant), outcome(second, site, grant, method="PUT")) == (200, "method_not_allowed")
